"""The steps around the model in a tokenizer.json: normalizers, pre-tokenizers and post-processors."""

import re
from collections.abc import Iterable
from typing import Annotated, Any, NamedTuple

import msgspec

from ...base import _native
from ...base._native import Prefix
from ...model.model import Model
from ...model.roles import Roles, Side, Slot, Slots, Template, TemplateToken, Trimming
from ...model.settings import Settings
from ...text.normalizers import NFC, SPACE_MARKER, WITH_SPACE_MARKER
from ...text.splitters import HuggingFacePreTokenizer, Pretokenizer
from ..dialects import Step, cutting_step, flattened, isolating_step, pretokenizer_of_steps
from ..protocol import UnsupportedError, loses_text

_Id = Annotated[int, msgspec.Meta(ge=0, lt=_native.MAX_VOCABULARY)]


class AddedToken(msgspec.Struct):
    """tokenizers does not read its id."""

    content: Annotated[str, msgspec.Meta(min_length=1)]
    special: bool = False
    normalized: bool = False
    single_word: bool = False
    lstrip: bool = False
    rstrip: bool = False


class Sided(msgspec.Struct):
    """Of padding and truncation, transformers keeps only this."""

    direction: str = "Right"
    pad_token: str | None = None

    @property
    def side(self) -> Side | None:
        return "left" if self.direction == "Left" else None


class File(msgspec.Struct):
    model: dict[str, Any]
    added_tokens: list[AddedToken] = []
    normalizer: Step | None = None
    pre_tokenizer: Step | None = None
    post_processor: Step | None = None
    padding: Sided | None = None
    truncation: Sided | None = None


class Bpe(msgspec.Struct):
    vocab: dict[str, _Id]
    merges: list[str | tuple[str, str]]
    ignore_merges: bool = False


class UnigramModel(msgspec.Struct):
    vocab: Annotated[list[tuple[str, float]], msgspec.Meta(max_length=_native.MAX_VOCABULARY)]


def with_prefix_space(pre_tokenizer: Step | None, space: str) -> Step:
    """`space` is what the normalizer has made of a space."""
    prefix = {"type": "Metaspace", "replacement": space, "prepend_scheme": "always", "split": False}
    return {"type": "Sequence", "pretokenizers": [prefix, *flattened(pre_tokenizer)]}


def has_prefix_space(pre_tokenizer: Step | None) -> bool:
    is_sequence = bool(pre_tokenizer and pre_tokenizer["type"] == "Sequence")
    first = flattened(pre_tokenizer)[:1]
    return is_sequence and any(step["type"] == "Metaspace" and step.get("replacement") in (" ", "Ġ") for step in first)


# SentencePiece's user-defined symbols, in a model that puts a space in front.
#
# As added tokens, they would each be followed by one more space. So a Split sets them apart instead, and
# `ignore_merges` then looks each up as a whole word.


_SYNTAX = re.compile(r"[\\.^$*+?()\[\]{}|]")
_BRANCH = re.compile(r"((?:\\.|[^\\|])+)\|", re.DOTALL)
# A word that reads like a fallback token must not be looked up, so it is cut in two.
_FALLBACK_GUARD = "(?<=<)(?=0x[0-9A-F]{2}>)"


def isolating(names: Iterable[str]) -> Step:
    longest_first = sorted(names, key=lambda name: (-len(name), name))
    branches = [_SYNTAX.sub(r"\\\g<0>", name) for name in longest_first]
    pattern = "|".join([*branches, _FALLBACK_GUARD])
    return isolating_step(pattern)


def isolating_as_transformers(names: Iterable[str]) -> Step:
    return isolating_step("|".join(map(re.escape, sorted(names, key=len, reverse=True))))


def isolated_by(step: Step) -> list[str]:
    """Return the names, if this is such a step of ours or of transformers."""
    pattern = step.get("pattern", {}).get("Regex", "").removesuffix(f"|{_FALLBACK_GUARD}")
    names = [re.sub(r"(?s)\\(.)", r"\1", branch) for branch in _BRANCH.findall(f"{pattern}|")]
    return names if step in (isolating(names), isolating_as_transformers(names)) else []


def obstacle_to_isolating(model: Model) -> str | None:
    """Return why `ignore_merges` or the guard would change another text's ids, or None if neither would."""
    tokens = model.vocabulary.ordinary_tokens
    pairs = _native.last_pairs_by_merge(tokens, model.merges, True)
    for token, pair in zip(tokens, pairs, strict=True):
        text = token.decode(errors="replace")
        if pair is None and len(text) > 1:
            return f"merges never give its token {text!r}"
        if "<0" in text:
            return f"its token {text!r} has the beginning of a fallback token's name"
    return None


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


def roles_of(whole: Step | None) -> Roles:
    """Raise msgspec.ValidationError for a step with wrong values."""
    templates = []
    trimming = None
    for step in flattened(whole, "processors"):
        is_roberta = step["type"] == "RobertaProcessing"
        if step["type"] == "TemplateProcessing":
            templates.append(msgspec.convert(step, Template))
            continue
        if is_roberta:
            start, end = msgspec.convert([step["cls"], step["sep"]], list[tuple[str, int]])
            templates.append(_roberta_template(start, end))
        elif step["type"] != "ByteLevel":
            raise UnsupportedError(f"its {step['type']} post-processor")
        if step.get("trim_offsets", True):
            trimming = Trimming(bool(step.get("add_prefix_space", True)), is_roberta)
    if len(templates) > 1:
        raise UnsupportedError("its several post-processors that add tokens")
    return Roles(post_processor=templates[0] if templates else None, trimming=trimming)


def step_of(roles: Roles) -> object:
    template = roles.post_processor
    trimming = roles.trimming
    if trimming is None:
        return template
    options = {"add_prefix_space": trimming.add_prefix_space, "trim_offsets": True}
    if template is None:
        return {"type": "ByteLevel", **options, "use_regex": True}
    tokens = [(text, token.ids[0]) for text, token in template.special_tokens.items() if token.ids]
    if trimming.is_roberta and tokens and template == _roberta_template(tokens[0], tokens[-1]):
        return {"type": "RobertaProcessing", "sep": tokens[-1], "cls": tokens[0], **options}
    return {"type": "Sequence", "processors": [{"type": "ByteLevel", **options, "use_regex": True}, template]}


def _roberta_template(start: tuple[str, int], end: tuple[str, int]) -> Template:
    tokens = {text: TemplateToken(id=text, ids=[token_id], tokens=[text]) for text, token_id in (start, end)}
    opening: Slots = [{"SpecialToken": Slot(start[0], 0)}]
    closing: Slots = [{"SpecialToken": Slot(end[0], 0)}]
    single: Slots = [*opening, {"Sequence": Slot("A", 0)}, *closing]
    return Template("TemplateProcessing", single, [*single, *closing, {"Sequence": Slot("B", 0)}, *closing], tokens)
