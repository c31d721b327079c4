"""Writing a tokenizer.json. Reading knows a file's steps by comparing them with these."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from itertools import product
from typing import Any

import msgspec

from ...base import InexactError, Prefix, last_pairs_by_merge
from ...models import MergingRule, Model
from ...models.roles import Roles, Slot, Slots, Template
from ...models.safe_cuts import cuts_nothing_that_matters, harmless_cuts
from ...rules import Fewest, Rank, WordPiece
from ...rules.unigram import HIGHEST_COST, TOKEN_COST, Unigram, cost_of
from ...text import NFC, SPACE_MARKER, HuggingFacePreTokenizer, NamedPattern, Pretokenizer
from ...text.lossy_steps import SCHEMES
from ..dialects import Step, flattened, isolating_step, newer_in, to_steps
from ..named_bpe import LETTERS, is_found_alike, names_of
from . import characters

TO_NFC = {"type": "NFC"}
TO_LETTERS = {"type": "ByteLevel"}  # As a normalizer.
PREPEND = {"type": "Prepend", "prepend": SPACE_MARKER}
MARK_SPACES = {"type": "Replace", "pattern": {"String": " "}, "content": SPACE_MARKER}
_BEFORE_EACH_SPACE = {"type": "Split", "pattern": {"String": " "}, "behavior": "MergedWithNext", "invert": False}
BEFORE_EACH_SPACE = Pretokenizer((HuggingFacePreTokenizer(msgspec.json.encode(_BEFORE_EACH_SPACE).decode()),))
_BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": False}
_UNMARK_SPACES = {"type": "Replace", "pattern": {"String": SPACE_MARKER}, "content": " "}
_STRIP_PREFIX = {"type": "Strip", "content": " ", "start": 1, "stop": 0}

_ASCII_FROM_NFC = frozenset("K;`")  # What NFC makes of U+212A, U+037E and U+1FEF.
_NEIGHBOURS = ("", " ", "\n", "a", "A", "1", ".", "林")


def to_tokenizer_json(model: Model, add_prefix_space: bool = False) -> bytes:
    fields, make_model = _checked_fields(model, add_prefix_space)
    return msgspec.json.encode(fields | {"model": make_model()})


convert = to_tokenizer_json


def check(model: Model) -> None:
    _checked_fields(model, add_prefix_space=False)


def _checked_fields(model: Model, add_prefix_space: bool) -> tuple[dict[str, Any], Callable[[], dict[str, Any]]]:
    """Return all fields but the large one, and a function that makes that, and cannot fail."""
    is_lossless_bpe = model.is_lossless and isinstance(model.rule, MergingRule | Fewest)
    if model.settings.units == "characters" and not is_lossless_bpe:
        return _fields_for_characters(model, add_prefix_space)
    if isinstance(model.rule, Unigram):
        normalizer, pre_tokenizer = steps_before_unigram(model)
        normal_space = LETTERS[ord(" ")]
    else:
        normalizer, pre_tokenizer = _steps_before_bpe(model)
        normal_space = SPACE_MARKER if normalizer == MARK_SPACES else " "
    names = names_of(model)
    if isolated := _isolated(model):
        pre_tokenizer = _isolating(names[token_id] for token_id in isolated)
    if add_prefix_space and model.settings.prefix is Prefix.never:
        prefix = metaspace("always", space=normal_space)
        pre_tokenizer = {"type": "Sequence", "pretokenizers": [prefix, *flattened(pre_tokenizer)]}
    fields = _fields(model, names, normalizer, pre_tokenizer)
    fields["added_tokens"] = [each for each in fields["added_tokens"] if each["id"] not in isolated]
    if isinstance(model.rule, Unigram):
        return fields, partial(unigram_model, model, names)
    return fields, partial(_bpe_model, model, names, _safe_vocabulary_size(model), bool(isolated))


def _fields(model: Model, names: list[str], normalizer: Step | None, pre_tokenizer: Step | None) -> dict[str, Any]:
    return {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": _added_tokens(model, names),
        "normalizer": normalizer,
        "pre_tokenizer": pre_tokenizer,
        "post_processor": _post_processor(model.roles),
        "decoder": _character_decoder(model) if model.settings.units == "characters" else _BYTE_LEVEL,
    }


def _fields_for_characters(model: Model, add_prefix_space: bool) -> tuple[dict[str, Any], Callable[[], dict[str, Any]]]:
    """Likewise, for Unigram, WordPiece, and BPE that loses text."""
    normalizers, steps = characters.steps_before(model)
    if not steps:
        steps = [metaspace("always", space=" ")] * add_prefix_space
        if model.phase.pretokenizer != Pretokenizer.of("none"):
            steps += to_steps(model.phase.pretokenizer, newer_in(model.vocabulary))
    names = characters.token_names(model)
    fields = _fields(model, names, _in_turn(normalizers, "normalizers"), _in_turn(steps, "pretokenizers"))
    fields["decoder"] = characters.decoder_of(model) or fields["decoder"]
    if isinstance(model.rule, Rank):
        return fields, partial(_bpe_model, model, names, len(names), has_isolated=False)
    if isinstance(model.rule, WordPiece):
        return fields, partial(characters.wordpiece_model, model, names)
    characters.check_specials_lose(model)
    return fields, partial(characters.unigram_model, model, names)


def _in_turn(steps: list[Step], field: str) -> Step | None:
    return {"type": "Sequence", field: steps} if len(steps) > 1 else next(iter(steps), None)


def _bpe_model(model: Model, names: list[str], size: int, has_isolated: bool) -> dict[str, Any]:
    unknown_id = model.vocabulary.unknown_id
    fuses = isinstance(model.rule, Rank) and model.rule.fuses_unknowns
    return {
        "type": "BPE",
        **({} if unknown_id is None else {"unk_token": names[unknown_id], "fuse_unk": fuses}),
        "byte_fallback": model.settings.units == "characters" and unknown_id is None,
        "ignore_merges": model.ranked_pairs.ignore_merges or has_isolated,
        "vocab": {name: token_id for token_id, name in enumerate(names[:size])},
        "merges": [[names[left], names[right]] for left, right in model.ranked_pairs.merges],
    }


def _steps_before_bpe(model: Model) -> tuple[Step | None, Step | None]:
    """Return the normalizer and the pre-tokenizer."""
    ignore_merges = model.ranked_pairs.ignore_merges  # Its refusal comes before those of the pattern.
    if model.settings.has_space_marker:
        return _steps_with_marker(model, ignore_merges)
    steps = to_steps(model.phase.pretokenizer, newer_in(model.vocabulary))
    if model.settings.units != "characters":
        # ByteLevel has GPT-2's pattern built in, and other readers of the file know it only in that form.
        ends_with_gpt2 = steps[-1:] == to_steps(Pretokenizer.of("gpt2"))
        if ends_with_gpt2:
            steps.pop()
        steps.append(_BYTE_LEVEL | {"use_regex": ends_with_gpt2})
    normalizer = _in_turn(characters.steps_before(model)[0], "normalizers")
    return normalizer, steps[0] if len(steps) == 1 else {"type": "Sequence", "pretokenizers": steps}


def _steps_with_marker(model: Model, ignore_merges: bool) -> tuple[Step | None, Step | None]:
    """Likewise, in the shapes that other readers of the file know."""
    pretokenizer = model.phase.pretokenizer
    is_uncut = pretokenizer == Pretokenizer.of("none") if ignore_merges else cuts_nothing_that_matters(model)
    is_cut_at_spaces = pretokenizer == BEFORE_EACH_SPACE and model.settings.prefix is not Prefix.always
    isolating_steps = _isolating_after_metaspace(model)
    if model.settings.units != "characters" or not (is_uncut or is_cut_at_spaces or isolating_steps):
        raise InexactError(f"its pattern would see {SPACE_MARKER} for a space there")
    if model.settings.prefix is Prefix.always:
        return {"type": "Sequence", "normalizers": [PREPEND, MARK_SPACES]}, None
    if model.settings.prefix is Prefix.never and is_uncut:
        return MARK_SPACES, None
    scheme = next(name for name, prefix in SCHEMES.items() if prefix is model.settings.prefix)
    first = metaspace(scheme, split=is_cut_at_spaces and not is_uncut)
    return None, {"type": "Sequence", "pretokenizers": [first, *isolating_steps]} if isolating_steps else first


def metaspace(scheme: str, split: bool = False, space: str = SPACE_MARKER) -> Step:
    return {"type": "Metaspace", "replacement": space, "prepend_scheme": scheme, "split": split}


def _isolating_after_metaspace(model: Model) -> list[Step]:
    """Return the model's one step, if it only sets symbols apart that have no space."""
    match model.settings.prefix, model.phase.pretokenizer.splitters:
        case Prefix.unless_space | Prefix.at_start, [HuggingFacePreTokenizer(config)]:
            step = msgspec.json.decode(config)
            symbols = "".join(isolated_by(step))
            return [step] if symbols and {" ", SPACE_MARKER}.isdisjoint(symbols) else []
    return []


def _character_decoder(model: Model) -> Step:
    first = [_UNMARK_SPACES] if model.settings.has_space_marker else []
    last = [] if model.settings.prefix is Prefix.never else [_STRIP_PREFIX]
    return {"type": "Sequence", "decoders": [*first, {"type": "ByteFallback"}, {"type": "Fuse"}, *last]}


def _post_processor(roles: Roles) -> object:
    template = roles.post_processor
    trimming = roles.trimming
    if trimming is None:
        return template
    options = {"add_prefix_space": trimming.add_prefix_space, "trim_offsets": True}
    byte_level = {"type": "ByteLevel", **options, "use_regex": True}
    if template is None:
        return byte_level
    tokens = [(text, token.ids[0]) for text, token in template.special_tokens.items() if token.ids]
    if trimming.is_roberta and tokens and template == template_between(tokens[0], tokens[-1], is_roberta=True):
        return {"type": "RobertaProcessing", "sep": tokens[-1], "cls": tokens[0], **options}
    return {"type": "Sequence", "processors": [byte_level, template]}


def template_between(start: tuple[str, int], end: tuple[str, int], is_roberta: bool) -> Template:
    """Return what a RobertaProcessing does, or else a BertProcessing."""
    template = Template.around_each_text(dict([start]), dict([end]))
    assert template
    type_id = 0 if is_roberta else 1
    second: Slots = [{"Sequence": Slot("B", type_id)}, {"SpecialToken": Slot(end[0], type_id)}]
    end_again = template.single[-1:] if is_roberta else []
    return msgspec.structs.replace(template, pair=template.single + end_again + second)


def _added_tokens(model: Model, names: list[str]) -> list[dict[str, Any]]:
    vocabulary = model.vocabulary
    tokens = []
    for text, token_id in sorted(vocabulary.specials.ids.items(), key=lambda item: item[1]):
        matching = vocabulary.matching_of(text)
        if text != names[token_id] and not matching.user_defined:
            raise InexactError(f"{text!r} and {names[token_id]!r} share an id")
        if not is_found_alike(text, matching, model.settings):
            raise InexactError(f"its added token {text!r} would be found in other places there")
        flags = {"single_word": False, "lstrip": matching.lstrip, "rstrip": matching.rstrip}
        flags |= {"normalized": matching.is_late, "special": text not in vocabulary.specials.added}
        tokens.append({"id": token_id, "content": names[token_id], **flags})
    return tokens


def _safe_vocabulary_size(model: Model) -> int:
    """Return how many ids the BPE model may hold, or raise InexactError.

    tokenizers numbers an added token that is not in the vocabulary itself, so only the last ones can be left out.
    """
    specials = model.vocabulary.specials.ids
    apart = {text: token_id for text, token_id in specials.items() if token_id in model.vocabulary.kinds}
    reachable = {token_id: text for text, token_id in apart.items() if _is_reachable(text, model)}
    if not reachable:
        return len(model.vocabulary)
    first = min(reachable)
    later_ids = range(first, len(model.vocabulary))
    if not set(specials.values()).issuperset(later_ids):
        remedy = "Use a text of several characters that is no single word, such as '<|end|>'"
        remedy += ", or add this one after training, with `add_special_tokens` in Python."
        raise InexactError(f"ordinary text could get the id of its special token {reachable[first]!r} there", remedy)
    return first


def _is_reachable(text: str, model: Model) -> bool:
    is_made_late = not model.is_lossless or (model.settings.normalizer is NFC and may_come_from_nfc(text))
    if text in model.vocabulary.specials.added and not is_made_late:  # It is found before the model sees the text.
        return False
    if model.settings.units == "characters":
        return len(text) == 1
    is_own_byte_level_name = all("!" <= character <= "~" for character in text)
    if not (model.ranked_pairs.ignore_merges and is_own_byte_level_name):
        return False
    splitters = model.phase.pretokenizer.splitters
    if is_made_late and not all(isinstance(splitter, NamedPattern) for splitter in splitters):
        return True  # Another pattern may make it a word only among neighbours that are not tried here.
    return can_be_a_word(text, model.phase.pretokenizer)


def may_come_from_nfc(text: str) -> bool:
    """Whether normalizing can make this text, which is then too late for it to be found as an added token."""
    return not text.isascii() or not _ASCII_FROM_NFC.isdisjoint(text)


def can_be_a_word(text: str, pretokenizer: Pretokenizer) -> bool:
    surrounded = (before + text + after for before, after in product(_NEIGHBOURS, repeat=2))
    return any(text in pretokenizer.split(each) for each in surrounded)


# SentencePiece's user-defined symbols, in a model that puts a space in front. As added tokens, they would each be
# followed by one more space. So a Split sets them apart instead, and `ignore_merges` looks each up as a whole word.

_SYNTAX = re.compile(r"[\\.^$*+?()\[\]{}|]")
_BRANCH = re.compile(r"((?:\\.|[^\\|])+)\|", re.DOTALL)
# A word that reads like a fallback token must not be looked up, so it is cut in two.
_FALLBACK_GUARD = "(?<=<)(?=0x[0-9A-F]{2}>)"


def _isolated(model: Model) -> set[int]:
    """Return the ids of the user-defined symbols that cannot be added tokens."""
    vocabulary = model.vocabulary
    if model.settings.prefix is not Prefix.always:
        return set()
    ids = {vocabulary.specials.ids[text] for text, matching in vocabulary.matching.items() if matching.user_defined}
    if ids and (obstacle := obstacle_to_isolating(model)):
        raise InexactError(f"it has user-defined symbols, and {obstacle}")
    return ids


def _isolating(names: Iterable[str]) -> Step:
    longest_first = sorted(names, key=lambda name: (-len(name), name))
    branches = [_SYNTAX.sub(r"\\\g<0>", name) for name in longest_first]
    return isolating_step("|".join([*branches, _FALLBACK_GUARD]))


def isolating_as_transformers(names: Iterable[str]) -> Step:
    return isolating_step("|".join(map(re.escape, sorted(names, key=len, reverse=True))))


def isolated_by(step: Step) -> list[str]:
    """Return the names, if this is such a step of ours or of transformers."""
    pattern = step.get("pattern", {}).get("Regex", "").removesuffix(f"|{_FALLBACK_GUARD}")
    names = [re.sub(r"(?s)\\(.)", r"\1", branch) for branch in _BRANCH.findall(f"{pattern}|")]
    return names if step in (_isolating(names), isolating_as_transformers(names)) else []


def obstacle_to_isolating(model: Model) -> str | None:
    """Return why `ignore_merges` or the guard would change another text's ids, or None if neither would."""
    tokens = model.vocabulary.ordinary_tokens
    pairs = last_pairs_by_merge(tokens, model.merges, True)
    for token, pair in zip(tokens, pairs, strict=True):
        text = token.decode(errors="replace")
        if pair is None and len(text) > 1:
            return f"merges never give its token {text!r}"
        if "<0" in text:
            return f"its token {text!r} has the beginning of a fallback token's name"
    return None


# The unigram rule. tokenizers 1.0 runs a Unigram model on bytes only if ByteLevel is its normalizer. What comes after
# that sees a letter for each byte, so it can cut at spaces, but run no pattern.


def steps_before_unigram(model: Model) -> tuple[Step | None, Step | None]:
    """Return the normalizer and the pre-tokenizer."""
    if not cuts_nothing_that_matters(model):
        raise InexactError("a Unigram model there takes no pattern", "Call with_pretokenizer('none') in Python.")
    if model.settings.has_space_marker or model.vocabulary.aliases:
        raise InexactError("it finds tokens in a way that a Unigram model cannot")
    for text, matching in model.vocabulary.matching.items():
        if matching.is_late and (matching.lstrip or matching.rstrip):
            raise InexactError(f"its added token {text!r} would not take the spaces beside it there")
    has_nfc = model.settings.normalizer is NFC
    normalizer: Step = {"type": "Sequence", "normalizers": [TO_NFC, TO_LETTERS]} if has_nfc else TO_LETTERS
    cuts = harmless_cuts(model)  # They change no id. They give `word_ids`, and let tokenizers remember words.
    if cuts is None:
        return normalizer, None
    space = LETTERS[ord(" ")]
    uncut = re.sub(r"[-\\\[\]^&~]", r"\\\g<0>", cuts.except_after.translate(LETTERS))
    return normalizer, isolating_step(f"(?<=[^{space}{uncut}])(?={space})")


def unigram_model(model: Model, names: list[str]) -> dict[str, Any]:
    """Its scores are whole numbers, which every JSON reader takes exactly."""
    vocabulary = model.vocabulary
    scores = [-TOKEN_COST - cost_of(score) for score in vocabulary.scores]
    for token_id in vocabulary.kinds:  # The search sees these too, so each must lose to its bytes.
        scores[token_id] = -(len(vocabulary.tokens[token_id]) + 1) * (TOKEN_COST + HIGHEST_COST)
    vocab = list(zip(names, map(float, scores), strict=True))
    return {"type": "Unigram", "unk_id": None, "vocab": vocab, "byte_fallback": False}
