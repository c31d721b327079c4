"""Reading the steps before a tokenizer.json's model: its normalizer and its pre-tokenizer."""

from typing import NamedTuple

import msgspec

from ..._native import Prefix
from ...model.settings import Settings
from ...text.normalizers import NFC, SPACE_MARKER, WITH_SPACE_MARKER
from ...text.splitters import HuggingFacePreTokenizer, Pretokenizer
from ..dialects import Step, cutting_step, flattened, pretokenizer_of_steps
from ..protocol import UnsupportedError, loses_text
from .user_defined import isolated_by

PREPEND = {"type": "Prepend", "prepend": SPACE_MARKER}
MARK_SPACES = {"type": "Replace", "pattern": {"String": " "}, "content": SPACE_MARKER}
# With this, a Metaspace puts a space before a text that has one too, as SentencePiece does.
DOUBLE_FIRST_SPACE = {"type": "Replace", "pattern": {"Regex": rf"\A{SPACE_MARKER}"}, "content": 2 * SPACE_MARKER}
SCHEMES = {"always": Prefix.unless_space, "first": Prefix.at_start, "never": Prefix.never}
_BEFORE_EACH_SPACE = {"type": "Split", "pattern": {"String": " "}, "behavior": "MergedWithNext", "invert": False}
BEFORE_EACH_SPACE = Pretokenizer((HuggingFacePreTokenizer(msgspec.json.encode(_BEFORE_EACH_SPACE).decode()),))
_BEFORE_METASPACE: list[list[Step]] = [[], [MARK_SPACES], [MARK_SPACES, DOUBLE_FIRST_SPACE]]

_KNOWN_FROM = {"Precompiled": "XLM-R, T5 and NLLB", "BertNormalizer": "BERT"}


class Steps(NamedTuple):
    settings: Settings
    user_defined: tuple[str, ...] = ()


def normalizer_steps(whole: Step | None) -> list[Step]:
    steps = flattened(whole, "normalizers")
    for step in sorted(steps, key=lambda step: step["type"] not in _KNOWN_FROM):
        if step["type"] != "NFC" and step not in (PREPEND, MARK_SPACES, DOUBLE_FIRST_SPACE):
            raise loses_text(f"its {step['type']} normalizer", _KNOWN_FROM.get(step["type"]))
    return steps


def steps_of(normalizers: list[Step], pre_tokenizer: Step | None, has_byte_fallback: bool) -> Steps:
    steps = flattened(pre_tokenizer)
    last_type = steps[-1]["type"] if steps else None
    is_plain = all(step["type"] == "NFC" for step in normalizers)
    normalizer = NFC if normalizers else None
    if last_type == "ByteLevel" and is_plain:
        return Steps(Settings("utf8", pretokenizer=_before_byte_level(steps), normalizer=normalizer))
    if not has_byte_fallback:
        last = f"its {last_type} pre-tokenizer" if last_type else "its lack of a ByteLevel pre-tokenizer"
        raise loses_text(f"{last} without byte fallback")
    if steps and steps[0]["type"] == "Metaspace" and normalizers in _BEFORE_METASPACE:
        return _of_metaspace(normalizers, *steps)
    if is_plain:
        pretokenizer = pretokenizer_of_steps(list(map(_cutting, steps)))
        return Steps(Settings("characters", pretokenizer=pretokenizer, normalizer=normalizer))
    return _of_marked_spaces(normalizers, steps)


def _before_byte_level(steps: list[Step]) -> Pretokenizer:
    *first, byte_level = steps
    cutting = list(map(_cutting, first))
    if byte_level.get("add_prefix_space", True):
        raise UnsupportedError("its add_prefix_space, which changes the text")
    return pretokenizer_of_steps(cutting, ["gpt2"] if byte_level.get("use_regex", True) else [])


def _cutting(step: Step) -> Step:
    cutting = cutting_step(step)
    if cutting is None:
        behavior = " with Removed" if "behavior" in step else ""
        raise UnsupportedError(f"its {step['type']} pre-tokenizer{behavior}")
    return cutting


def _of_metaspace(normalizers: list[Step], step: Step, *later: Step) -> Steps:
    if step["replacement"] != SPACE_MARKER:
        raise UnsupportedError(f"its Metaspace with {step['replacement']!r} for a space")
    scheme = step.get("prepend_scheme", "always") if step.get("add_prefix_space", True) else "never"
    is_cut = step.get("split", True)
    prefix = SCHEMES[scheme]
    if DOUBLE_FIRST_SPACE in normalizers:
        if is_cut or prefix is not Prefix.unless_space:
            raise UnsupportedError("its Metaspace pre-tokenizer after a doubled first space")
        prefix = Prefix.always
    user_defined = isolated_by(later[0]) if len(later) == 1 and not is_cut else []
    if later and not user_defined:
        raise UnsupportedError(f"its {later[0]['type']} pre-tokenizer after a Metaspace")
    pretokenizer = BEFORE_EACH_SPACE if is_cut else Pretokenizer.of("none")
    settings = Settings("characters", pretokenizer=pretokenizer, normalizer=WITH_SPACE_MARKER[prefix])
    return Steps(settings, tuple(user_defined))


def _of_marked_spaces(normalizers: list[Step], steps: list[Step]) -> Steps:
    if normalizers not in ([MARK_SPACES], [PREPEND, MARK_SPACES], [MARK_SPACES, PREPEND]):
        raise UnsupportedError(f"its normalizers {', '.join(step['type'] for step in normalizers)} in turn")
    normalizer = WITH_SPACE_MARKER[Prefix.always if PREPEND in normalizers else Prefix.never]
    settings = Settings("characters", pretokenizer=Pretokenizer.of("none"), normalizer=normalizer)
    # Gemma cuts at spaces, of which none are left.
    active = [step for step in steps if step.get("pattern") != {"String": " "} or step.get("invert")]
    if not active:
        return Steps(settings)
    user_defined = isolated_by(active[0]) if len(active) == 1 else []
    if not user_defined:
        raise UnsupportedError(f"its {active[0]['type']} pre-tokenizer after spaces have become {SPACE_MARKER}")
    return Steps(settings, tuple(user_defined))
