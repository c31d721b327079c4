"""The files beside a tokenizer's own, where transformers keeps roles, chat templates and more added tokens."""

from dataclasses import replace

import msgspec

from ...model.model import Model
from ..folders import CONFIGURATION_FILE, Folder
from ..named_bpe import sound
from .configuration import damaged, read_configuration
from .tokens import with_configured_tokens


def with_side_files(model: Model, folder: Folder, has_post_processor: bool) -> Model:
    """Lay what the side files say over the model, as transformers does."""
    try:
        configuration = read_configuration(folder)
        model = with_configured_tokens(model, configuration)
        roles = configuration.roles_over(model, has_post_processor)
    except msgspec.ValidationError as error:
        raise damaged(folder, CONFIGURATION_FILE, error) from None
    return sound(replace(model, roles=roles))
