"""From the records of a lossy normalizer to its steps.

A record is a normalizer or a pre-tokenizer as tokenizer.json has it, or SentencePiece's whole normalizer. The
pre-tokenizers only put a space before each word, as our tokens hold one where a word begins.
"""

from base64 import b64decode
from functools import partial
from typing import Any
from unicodedata import normalize

import msgspec

from ..base import Prefix, packaged_table
from .steps import MARKER_AS_SPACE, WHITE_SPACE, CharacterMap, CharacterTable, Replacement, Step, Stripping, WordSpaces
from .unicode_forms import ByClusters, native_form

Record = dict[str, Any]

PRETOKENIZERS = ("WhitespaceSplit", "BertPreTokenizer", "Metaspace")
SCHEMES = {"always": Prefix.unless_space, "first": Prefix.at_start, "never": Prefix.never}

# tools/generate_tokenizers_characters.py writes it. Every export imports this module, and few need the table.
_table = partial(packaged_table, "text/tokenizers_characters.json")
_MOST_STEPS = 64
_AS_SPACES = dict.fromkeys(WHITE_SPACE.replace(" ", ""), " ")
_HANGUL = "".join(map(chr, range(0xAC00, 0xD7A4)))


def steps_of(records: list[Record]) -> tuple[tuple[Step, ...], Prefix, tuple[Step, ...]]:
    """Return the normalizer's steps, its prefix, and the steps that come after late tokens are found."""
    if len(records) > _MOST_STEPS:
        raise ValueError(f"its normalizer of over {_MOST_STEPS} steps")
    count = next((index for index, record in enumerate(records) if record.get("type") in PRETOKENIZERS), len(records))
    steps = tuple(step for record in records[:count] for step in _steps_of(record))
    match records[count:]:
        case []:
            match records:
                case [{"type": "SentencePiece", "add_dummy_prefix": True, "remove_extra_whitespaces": False}]:
                    return steps, Prefix.always, ()
            return steps, Prefix.never, ()
        case [{"type": "BertPreTokenizer"}]:
            return steps, Prefix.never, (CharacterTable(_AS_SPACES, set_apart=_table()["punctuation"]), WordSpaces())
        case [{"type": "WhitespaceSplit"}, {"type": "Metaspace", "prepend_scheme": "always"}]:
            return steps, Prefix.never, (CharacterTable(_AS_SPACES), WordSpaces(marker_suffices=True), MARKER_AS_SPACE)
        case [{"type": "Metaspace", "prepend_scheme": "always" | "never" as scheme}]:
            return steps, SCHEMES[scheme], (MARKER_AS_SPACE,)
    raise ValueError(f"its pre-tokenizer {', then '.join(str(record.get('type')) for record in records[count:])}")


def _steps_of(record: Record) -> list[Step]:
    match record:
        case {"type": "Precompiled", "precompiled_charsmap": str(encoded)}:
            return [CharacterMap(b64decode(encoded), by_clusters=True)]
        case {"type": "SentencePiece"}:
            return _sentencepiece_steps(msgspec.convert(record, _SentencePiece))
        case {"type": "BertNormalizer"}:
            return _bert_steps(msgspec.convert(record, _Bert))
        case {"type": "NFC" | "NFD" | "NFKC" | "NFKD" as form}:
            return _form_steps(form)
        case {"type": "Lowercase"}:
            return [CharacterTable(_table()["lower_case"])]
        case {"type": "StripAccents"}:
            return [CharacterTable(dropped=_table()["marks"])]
        case {"type": "Strip", "strip_left": bool(left), "strip_right": bool(right)}:
            return [Stripping(left, right)]
        case {"type": "Replace", "pattern": {"String": str(old)}, "content": str(new)} if old:
            return [Replacement(old, new)]
        case {"type": "Replace", "pattern": {"Regex": " {2,}"}, "content": str(new)}:
            return [Replacement("  ", new, takes_runs=True)]
    raise ValueError(f"its {record.get('type')} normalizer")


class _SentencePiece(msgspec.Struct):
    precompiled_charsmap: bytes
    add_dummy_prefix: bool
    remove_extra_whitespaces: bool
    user_defined: tuple[str, ...]


def _sentencepiece_steps(spec: _SentencePiece) -> list[Step]:
    if not all(spec.user_defined):
        raise ValueError("its empty user-defined symbol")
    mapping = [CharacterMap(spec.precompiled_charsmap, False, spec.user_defined)] if spec.precompiled_charsmap else []
    spacing = [WordSpaces(spec.add_dummy_prefix, trims_markers=True)] if spec.remove_extra_whitespaces else []
    return [*mapping, *spacing, MARKER_AS_SPACE]


class _Bert(msgspec.Struct):
    clean_text: bool
    handle_chinese_chars: bool
    strip_accents: bool | None
    lowercase: bool


def _bert_steps(spec: _Bert) -> list[Step]:
    han = _table()["han"] if spec.handle_chinese_chars else ()
    cleaning = CharacterTable(_AS_SPACES, _table()["controls"], han)
    steps: list[Step] = [cleaning if spec.clean_text else CharacterTable(set_apart=han)]
    if spec.lowercase if spec.strip_accents is None else spec.strip_accents:
        steps += [*_form_steps("NFD"), CharacterTable(dropped=_table()["nonspacing_marks"])]
    return [*steps, CharacterTable(_table()["lower_case"])] if spec.lowercase else steps


def _form_steps(form: str) -> list[Step]:
    """tokenizers leaves the characters alone that are newer than its tables."""
    known = [chr(code) for first, last in _table()["normalized"] for code in range(first, last + 1)]
    composes = form.endswith("C")
    if composes:  # Composing decomposes too, but only canonically.
        differing = [each for each in known if normalize("NFKD", each) != normalize("NFD", each)] if "K" in form else []
    else:
        differing = [*known, *_HANGUL]
    decomposed = {each: normalize("NFKD" if "K" in form else "NFD", each) for each in differing}
    table = CharacterTable({old: new for old, new in decomposed.items() if old != new})
    return [table, ByClusters(partial(native_form, known, composes))]
