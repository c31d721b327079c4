"""Keeping AutoTokenizer from replacing a standard folder's pattern.

Beside the config.json of some architectures, it builds that architecture's usual tokenizer on our vocabulary, unless
tokenizer_config.json has an auto_map. When transformers saves the tokenizer again, it keeps that map, so the copy is
right beside any config.json. But it does not keep the file that the map names, and the copy fails under
trust_remote_code=True. So copies lose the map where the folder's own architecture is known to need none.
"""

from pathlib import Path

from ...model.model import Model
from ...rules.rank import Rank
from ..dialects import to_steps
from ..folders import LocalFolder
from ..newer_characters import newer_in
from ..side_files.configuration import Fields, model_configuration
from .shims import STANDARD_CLASS, auto_map

# The beginnings of the types in MODELS_WITH_INCORRECT_HUB_TOKENIZER_CLASS of transformers.
OVERRIDING_TYPES = (
    *("arctic", "chatlm", "cohere_asr", "ernie4_5", "fuyu", "h2ovl", "hyperclovax", "internlm", "iquestcoder"),
    *("jamba", "llava", "minicpm", "minimax_m2", "modernbert", "molmo", "nemotron", "nvfp4", "opencua", "openvla"),
    *("paddleocr_vl", "phi3", "phimoe", "qwen2", "qwen3_5", "qwen4", "siglip2", "smolvlm", "step3_vl", "vipllava"),
)
# As special_tokens_map.json. AutoTokenizer does not read it, and the tokenizer saves this in the map's place.
WITHOUT_MAP = b'{"auto_map": {}}\n'


def guards_for(model: Model, folder: Path) -> tuple[Fields, bytes | None]:
    """Return fields for tokenizer_config.json, and special_tokens_map.json if there is to be one."""
    fields: Fields = {"auto_map": auto_map(STANDARD_CLASS)}
    if _has_a_class_of_its_own(model):
        return fields, None
    fields["model"] = None  # Copies keep this. A class that would build its own pipeline refuses it.
    model_type = model_configuration(LocalFolder(folder)).model_type
    needs_no_map = model_type and not model_type.startswith(OVERRIDING_TYPES)
    return fields, WITHOUT_MAP if needs_no_map else None


def _has_a_class_of_its_own(model: Model) -> bool:
    """Such as GPT2Tokenizer, which users may name."""
    is_usual = model.settings.has_space_marker or str(model.phase.pretokenizer) in ("gpt2", "qwen2", "qwen35")
    return isinstance(model.rule, Rank) and is_usual and not _spells_its_pattern_out(model)


def _spells_its_pattern_out(model: Model) -> bool:
    newer = newer_in(model.vocabulary)
    return bool(newer) and to_steps(model.phase.pretokenizer, newer) != to_steps(model.phase.pretokenizer)
