"""Where a model runs."""

from ..model.model import Model
from .gguf import GGUF
from .rank_file import RANK_FILE
from .tokenizer_json import TOKENIZER_JSON

_FORMATS = {"tokenizer.json": TOKENIZER_JSON, "llama.cpp": GGUF, "tiktoken": RANK_FILE}


def obstacles_of(model: Model) -> dict[str, str | None]:
    """Return, for each format, why it cannot express the model and what to do, or None if it can."""
    obstacles = {format.name: format.obstacle(model) for format in _FORMATS.values()}
    return {name: f"{error}. {error.remedy}".rstrip() if error else None for name, error in obstacles.items()}


def place_lines(model: Model) -> list[str]:
    obstacles = obstacles_of(model)
    is_standard = obstacles[TOKENIZER_JSON.name] is None
    answers = {"transformers": "yes" if is_standard else "only with this package, so not in most servers"}
    for place, format in _FORMATS.items():
        answers[place] = f"no: {obstacles[format.name]}" if obstacles[format.name] else "yes"
    return ["Where it runs:", *(f"  {place:<16}{answer}" for place, answer in answers.items())]
