"""The table of formats."""

from .model_file import OUR_MODEL
from .protocol import Format
from .rank_file import RANK_FILE
from .tokenizer_json import TOKENIZER_JSON
from .transformers_folder import TRANSFORMERS_FOLDER

# A source is in the first format that recognises it.
FORMATS: tuple[Format, ...] = (
    OUR_MODEL,
    TOKENIZER_JSON,
    RANK_FILE,
    TRANSFORMERS_FOLDER,
)

EXPORT_FORMATS = {format.name: format for format in FORMATS if format.is_for_export}
