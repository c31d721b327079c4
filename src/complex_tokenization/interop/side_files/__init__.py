"""The files beside a tokenizer's own, where transformers keeps roles, chat templates and more added tokens."""

from dataclasses import replace

import msgspec

from ...model.model import Model
from ...storage.lookalikes import FileKind
from ..folders import CONFIGURATION_FILE, Folder
from ..named_bpe import sound
from ..sources import Located
from .configuration import damaged, read_configuration
from .pipeline import as_converted, is_converted, with_configured_steps
from .tokens import with_configured_tokens


def with_side_files(model: Model, file: Located, folder: Folder) -> Model:
    """Lay what the side files say over the model, as transformers does."""
    is_tokenizer_json = file.kind is FileKind.TOKENIZER_JSON
    try:
        configuration = read_configuration(folder, is_tokenizer_json and model.settings.units != "characters")
        if is_converted(file, configuration):
            model, configuration = as_converted(model, file, configuration)
        elif file.kind in (FileKind.TOKENIZER_JSON, FileKind.MODEL):
            model = with_configured_steps(model, configuration)
        model = with_configured_tokens(model, configuration)
        roles = configuration.roles_over(model, has_post_processor=is_tokenizer_json)
    except msgspec.ValidationError as error:
        raise damaged(folder, CONFIGURATION_FILE, error) from None
    return sound(replace(model, roles=roles))
