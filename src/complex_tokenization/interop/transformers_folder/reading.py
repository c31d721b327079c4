"""Reading a folder: its tokenizer.json, or else the model file of our own class."""

from dataclasses import replace
from pathlib import Path

import msgspec

from ...model.model import Model
from ...storage.model_checks import checked
from ..finding import MODEL_FILE, locate
from ..model_file import OUR_MODEL
from ..protocol import ReadOptions, Source
from ..side_files import CONFIGURATION_FILE, configured_roles, damaged, read_configuration
from ..tokenizer_json import TOKENIZER_JSON


def read_folder(source: Source, options: ReadOptions) -> Model:
    try:
        return TOKENIZER_JSON.read(source, options)
    except OSError:
        path = None if options.is_import else _model_file_in(source)
        if path is None:
            raise
    model = OUR_MODEL.read(path, options)
    return _with_configured_roles(model, source)


def _model_file_in(source: Source) -> Path | None:
    try:
        path = locate(source, MODEL_FILE)
    except OSError:
        return None
    return path if path.is_file() else None


def _with_configured_roles(model: Model, source: Source) -> Model:
    """The roles that an export was given are in the side files alone."""
    configuration = read_configuration(source)
    try:
        roles = configured_roles(model.roles, configuration, model.vocabulary.specials.ids)
        return checked(replace(model, roles=roles))
    except (msgspec.ValidationError, ValueError, TypeError) as error:
        raise damaged(source, CONFIGURATION_FILE, error) from None
