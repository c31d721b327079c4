"""From a source to a model, through the table of formats."""

from ..model.model import Model
from .protocol import Format, ReadOptions, Source
from .table import FORMATS
from .tokenizer_json import TOKENIZER_JSON

_NO_OPTIONS = ReadOptions()


def format_of(source: Source, options: ReadOptions = _NO_OPTIONS) -> Format:
    for format in FORMATS:
        if format.recognises(source, options):
            return format
    return TOKENIZER_JSON  # Its fields may come in any order, and its reader says what else a file is.


def read_source(source: Source, options: ReadOptions = _NO_OPTIONS) -> Model:
    format = format_of(source, options)
    model = format.read(source, options)  # First, as no change of options mends a wrong file.
    if format.holds_pretokenizer and (options.pretokenizer or options.special_tokens):
        raise ValueError(
            "--pretokenizer and --special are for rank files. This tokenizer has its own, so leave them out."
        )
    return model
