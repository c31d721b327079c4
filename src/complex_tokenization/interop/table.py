"""The tables of formats."""

from ..storage.lookalikes import FileKind
from .gguf import GGUF
from .protocol import Format
from .rank_file import RANK_FILE
from .tokenizer_json import TOKENIZER_JSON
from .transformers_folder import TRANSFORMERS_FOLDER

# Each of these modules has `read(file: Located, options: ReadOptions) -> Model`, and is imported when it is used.
READERS = {
    FileKind.TOKENIZER_JSON: "tokenizer_json.reading",
    FileKind.RANKS: "rank_file.reading",
    FileKind.TEKKEN: "tekken.reading",
    FileKind.SENTENCEPIECE: "sentencepiece.reading",
    FileKind.GGUF: "gguf.reading",
}

EXPORT_FORMATS: dict[str, Format] = {
    format.name: format for format in (TOKENIZER_JSON, RANK_FILE, TRANSFORMERS_FOLDER, GGUF)
}
