"""Keeping AutoTokenizer from replacing a standard folder's pattern.

Beside the config.json of some architectures, it builds that architecture's usual tokenizer on our vocabulary, unless
tokenizer_config.json has an auto_map. But when transformers saves the tokenizer again, it keeps that map and not the
file that it names, and the copy then fails under trust_remote_code=True. So the map lasts only where it is known to be
needed.
"""

from pathlib import Path

from ...model.model import Model
from ...rules.rank import Rank
from ..folders import LocalFolder
from ..side_files.configuration import Fields, model_configuration
from .shims import STANDARD_CLASS, auto_map

# The beginnings of the text models' types in MODELS_WITH_INCORRECT_HUB_TOKENIZER_CLASS of transformers.
OVERRIDING_TYPES = (
    *("arctic", "chatlm", "ernie4_5", "hyperclovax", "internlm", "iquestcoder", "jamba", "minicpm", "minimax_m2"),
    *("modernbert", "nemotron", "phi3", "phimoe", "qwen2", "qwen3_5", "qwen4"),
)


def guards_for(model: Model, folder: Path) -> tuple[Fields, Fields]:
    """Return fields for tokenizer_config.json, and for special_tokens_map.json."""
    fields: Fields = {"auto_map": auto_map(STANDARD_CLASS)}
    model_type = model_configuration(LocalFolder(folder)).model_type or ""
    if model_type.startswith(OVERRIDING_TYPES):
        return fields, {}
    if not _has_a_class_of_its_own(model):
        fields["model"] = None  # This does last. A class that would build its own pipeline refuses it.
    return fields, {"auto_map": {}}  # AutoTokenizer does not read this, and the tokenizer saves it in the map's place.


def _has_a_class_of_its_own(model: Model) -> bool:
    """Such as GPT2Tokenizer, which users may name."""
    is_usual = model.settings.has_space_marker or str(model.phase.pretokenizer) in ("gpt2", "qwen2", "qwen35")
    return isinstance(model.rule, Rank) and is_usual
