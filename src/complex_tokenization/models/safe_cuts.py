"""Where text can be cut without changing a word or an id.

A long document is cut only at a seam, which no special token, normalizer or grapheme cluster reaches across. Two kinds
of position are tried: before a space that follows anything but white space, and before a line end or a stop that
follows a letter or a digit. No named pattern looks back, and none looks ahead from such a character.
"""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable
from enum import Enum, auto
from functools import cached_property, partial
from itertools import chain, islice, pairwise, product

from ..base import _native
from ..text import NamedPattern, Normalizer, Pretokenizer, Replacement, SpaceCuts, WordSpaces
from .model import CountSettings, MergingRule, Model
from .units import Units

_BEFORE_A_SPACE = re.compile(rb"[^ ](?= )")
# Not the apostrophe, which begins a contraction, nor < = >, which NFC joins with a mark.
_STOP = rb"""[\t\n\r!"#$%&()*+,\-./:;?@\[\\\]^_`{|}~]|""" + "、|。|，".encode()
_CANDIDATES = re.compile(rb"(?<=[!-\xff]) |(?<=[0-9A-Za-z\x80-\xbf])(?:%s)" % _STOP)
_AFTER_DIGITS = re.compile(rb"(?<=[0-9])(?: |%s)" % _STOP)
_BETWEEN_WORDS = re.compile(rb"(?<=[!-/:-\xff]) |(?<=[A-Za-z\x80-\xbf])[\t\n\r]")  # No named ban spans these.
_INNER_STOP = re.compile(rb"(?s:.)(?: |%s)" % _STOP)

_LOOK_BACK = 16  # Bytes. They hold all that NFC may join to a character that is no mark.
_SPANS = (1 << 9, 1 << 14)  # The last so many bytes are searched.
_MOST_TRIES = 64

_IsSafe = Callable[[int, str, str], bool]  # From a position and the characters on its two sides.


def harmless_cuts(model: Model) -> SpaceCuts | None:
    inner_spaces = [token for token in model.vocabulary.ids if b" " in token.lstrip(b" ")]
    before = bytes(sorted({found[0] for token in inner_spaces for found in _BEFORE_A_SPACE.findall(token)}))
    return SpaceCuts(before.decode()) if before.isascii() else None


def with_harmless_cuts(model: Model) -> Model:
    return model.with_settings(pretokenizer=Pretokenizer.of(harmless_cuts(model) or "none"))


def cuts_nothing_that_matters(model: Model) -> bool:
    """Whether the model would give the same ids without its pretokenizer."""
    pretokenizer = model.phase.pretokenizer
    if pretokenizer == Pretokenizer.of("none"):
        return True
    match pretokenizer.splitters:
        case [SpaceCuts(except_after=uncut)]:
            harmless = harmless_cuts(model)
            return harmless is not None and set(harmless.except_after) <= set(uncut)
    return False


class _Effect(Enum):
    """What a pretokenizer makes of a position."""

    ENDS_A_WORD = auto()
    IN_A_WORD = auto()  # Cutting there parts that word in two, and changes no other.
    UNKNOWN = auto()


def _effect_of(pretokenizer: Pretokenizer, before: str, after: str) -> _Effect:
    """Once a splitter ends a word there, the later ones see the same words either way."""
    for splitter in pretokenizer.splitters:
        if isinstance(splitter, NamedPattern):
            if splitter.entry.ends_words or (before in "0123456789" and splitter.name != "none"):
                return _Effect.ENDS_A_WORD
        elif not isinstance(splitter, SpaceCuts):
            return _Effect.UNKNOWN
        elif after == " " and before not in splitter.except_after:
            return _Effect.ENDS_A_WORD
    return _Effect.IN_A_WORD


class _Seams:
    def __init__(self, tokens: Collection[str], normalizer: Normalizer | None) -> None:
        self._tokens = tokens
        self._normalized: Callable[[str], str] = normalizer.apply if normalizer else str
        self._is_nfc = bool(normalizer and normalizer.is_nfc)

    @cached_property
    def _in_tokens(self) -> set[tuple[str, str | None]]:
        """Neighbours in a token. The text after a token begins anew, so its last character is taken with any."""
        texts = chain(self._tokens, map(self._normalized, self._tokens))
        return {pair for text in texts for pair in pairwise([*text, None])}  # type: ignore[misc]

    def characters_at(self, data: bytes, candidate: re.Match[bytes]) -> tuple[str, str] | None:
        """Return the normalized characters on both sides of a position, or None if it is no seam."""
        written = data[max(candidate.start() - _LOOK_BACK, 0) : candidate.start()].decode(errors="ignore")
        if candidate.start() < _LOOK_BACK or not written:
            return None
        before = self._normalized(written)[-1]
        after = candidate[0].decode()
        is_letter_or_digit = before in "0123456789" or _native.letters_and_marks(before) == "L"
        if before.isspace() or not (after == " " or is_letter_or_digit):
            return None
        if self._is_nfc and unicodedata.category(written[-1]).startswith("M"):
            return None
        if not self._in_tokens.isdisjoint(product((written[-1], before), (after, None))):
            return None
        return (before, after) if len(_native.split_clusters(before + after)) == 2 else None

    def last_cut(self, data: bytes, end: int, candidates: re.Pattern[bytes], is_safe: _IsSafe) -> int:
        """Return a safe position shortly before `end`, or 0."""
        for span in _SPANS:
            found = list(candidates.finditer(data, max(end - span, 0), max(end, 0)))
            for candidate in islice(reversed(found), _MOST_TRIES):
                characters = self.characters_at(data, candidate)
                if characters and is_safe(candidate.start(), *characters):
                    return candidate.start()
        return 0


def cuts_for_counting(settings: CountSettings) -> Callable[[bytes], int] | None:
    """Return what finds a position that ends a word under each of the pretokenizers, if there can be one."""

    def ends_a_word(position: int, before: str, after: str) -> bool:
        return all(_effect_of(split, before, after) is _Effect.ENDS_A_WORD for split in settings.splits)

    if settings.ban and not settings.ban.is_ready_made:
        return None
    if settings.normalizer and settings.normalizer.is_lossy:
        return _cuts_between_words(settings.special_tokens, settings.normalizer)
    if ends_a_word(0, "é", " "):
        candidates = _BETWEEN_WORDS if settings.ban else _CANDIDATES
    elif ends_a_word(0, "0", " ") and not settings.ban:
        candidates = _AFTER_DIGITS
    else:
        return None
    seams = _Seams(settings.special_tokens, settings.normalizer)
    return lambda data: seams.last_cut(data, len(data), candidates, ends_a_word)


def cuts_for_encoding(model: Model, specials: frozenset[str]) -> Callable[[bytes], int] | None:
    """Return what finds a position that no token can span, if there can be one. `specials` are found in the text."""
    if model.rule.sums_floats:
        return None
    if not model.is_lossless:
        return _cuts_between_words(specials, model.settings.normalizer)
    cuts = _EncodingCuts(model, specials)
    if cuts.may_cut("é", " "):
        return partial(cuts.last_cut, candidates=_CANDIDATES)
    if cuts.may_cut("0", " "):
        return partial(cuts.last_cut, candidates=_AFTER_DIGITS)
    return None


def _cuts_between_words(tokens: Collection[str], normalizer: Normalizer | None) -> Callable[[bytes], int] | None:
    """A lossy normalizer's text is cut only if that drops white space, and then only before some."""
    if not normalizer or not any(isinstance(step, WordSpaces) for step in normalizer.spacing):
        return None
    reaches_across = any(isinstance(step, Replacement) and len(step.old) > 1 for step in normalizer.steps)
    if reaches_across or normalizer.apply("a\na a") != " a a a" or any(map(re.compile(r"\s").search, tokens)):
        return None
    seams = _Seams(tokens, None)
    return lambda data: seams.last_cut(data, len(data), _BETWEEN_WORDS, lambda *position: True)


class _EncodingCuts:
    def __init__(self, model: Model, specials: frozenset[str]) -> None:
        self._model = model
        self._specials = specials
        self._seams = _Seams(specials, model.settings.normalizer)
        self._pretokenizer = model.phase.pretokenizer
        # Half a word may do what the whole one cannot: be a token as it is, or become one and join its neighbour.
        self._heeds_words = model.rule.ignore_merges or model.phase.connected or callable(model.settings.units)
        # Merging moves the parts of a group, so those are left out of both the text and the tokens.
        self._moving_parts = model.settings.scripts.group_parts if isinstance(model.rule, MergingRule) else []

    def may_cut(self, before: str, after: str) -> bool:
        effect = _effect_of(self._pretokenizer, before, after)
        return effect is _Effect.ENDS_A_WORD or (effect is _Effect.IN_A_WORD and not self._heeds_words)

    def last_cut(self, data: bytes, candidates: re.Pattern[bytes]) -> int:
        def ends_all_tokens(position: int, before: str, after: str) -> bool:
            return _effect_of(self._pretokenizer, before, after) is _Effect.ENDS_A_WORD

        def is_unspanned(position: int, before: str, after: str) -> bool:
            return self.may_cut(before, after) and not self._may_be_spanned(data, position)

        cut = 0 if self._model.phase.connected else self._seams.last_cut(data, len(data), candidates, ends_all_tokens)
        return cut or self._seams.last_cut(data, len(data) - 2 * self._reach, candidates, is_unspanned)

    @cached_property
    def _spanning_tokens(self) -> list[bytes]:
        """Those that could span a position, in order."""
        tokens = self._model.vocabulary.ids
        spanning = tokens if self._model.settings.scripts else filter(_INNER_STOP.search, tokens)
        return sorted(map(self._without_moving_parts, spanning))

    @cached_property
    def _longest(self) -> int:
        return max(map(len, self._spanning_tokens), default=0)

    @property
    def _reach(self) -> int:
        """How much text is looked at on each side. Normalizing may shrink it to a third."""
        return 4 * self._longest + _LOOK_BACK

    def _may_be_spanned(self, data: bytes, position: int) -> bool:
        """Whether a token of the vocabulary occurs across the position, in the leaves of the text around it."""
        latest_start = max(position - self._reach, 0)
        earlier = list(_CANDIDATES.finditer(data, max(latest_start - _SPANS[0], 0), latest_start))
        start = self._first_known_seam(data, reversed(earlier))
        end = self._first_known_seam(data, _CANDIDATES.finditer(data, position + self._reach))
        if start is None or end is None or not _native.is_utf8(data[start:end]):
            return True
        stages = self._model.stages(self._specials)
        preceding = list(stages.cut(data[start:position].decode()))
        around = next(islice(stages.cut(data[start:end].decode()), len(preceding) - 1, None))
        before = self._leaves_of(preceding[-1].text)
        if len(before) < self._longest and len(preceding) == 1:
            return True
        text = before + self._leaves_of(around.text[len(preceding[-1].text) :])
        starts = range(max(len(before) - self._longest, 0), len(before))
        return any(self._begins_with_a_token(text[each:], len(before) - each + 1) for each in starts)

    def _first_known_seam(self, data: bytes, candidates: Iterable[re.Match[bytes]]) -> int | None:
        for candidate in islice(candidates, _MOST_TRIES):
            characters = self._seams.characters_at(data, candidate)
            if characters and _effect_of(self._pretokenizer, *characters) is not _Effect.UNKNOWN:
                return candidate.start()
        return None

    def _begins_with_a_token(self, text: bytes, shortest: int) -> bool:
        """One that may go on past the text's end counts too."""
        tokens = self._spanning_tokens
        for length in range(shortest, len(text) + 1):
            index = bisect_left(tokens, text[:length])
            if index == len(tokens) or not tokens[index].startswith(text[:length]):
                return False
            if len(tokens[index]) == length:
                return True
        return True

    def _leaves_of(self, text: str) -> bytes:
        if not self._model.settings.scripts:
            return text.encode()
        graphs = map(self._units.graph, self._pretokenizer.split(text))
        return self._without_moving_parts(b"".join(map(bytes, graphs)))

    @cached_property
    def _units(self) -> Units:
        return Units(self._model)

    def _without_moving_parts(self, leaves: bytes) -> bytes:
        for part in self._moving_parts:
            leaves = leaves.replace(part, b"")
        return leaves
