"""Finding the tokens that encoding can never give.

What happens between two bounds that hold never depends on the text outside. So a token is made somewhere only if a
graph of its own bytes merges into it. Where we cannot know all such graphs, the token gets the benefit of the doubt.
"""

import codecs
import json
import re
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from itertools import accumulate, islice, pairwise, product
from typing import Any, NamedTuple, Self

from ..base import _native, token_string
from ..graph import Graph, Node, NodesSequence
from ..models import BYTES, IdMerge, MergingRule, Model, Phase, Units
from ..rules import Likelihood, Rank
from ..scripts.collection import Scripts
from ..scripts.grids import GridScript
from ..scripts.protocol import SpelledScript, has_part
from ..scripts.records import is_built_in
from ..text import CATALOGUE, NO_SPECIALS
from ..text.splitters import NativeSplitter, Pretokenizer, RegexPattern, Splitter
from .repatterning import encoding_to_themselves

_MOST_NAMED = 10
_LONGEST_JUDGED = 4096  # Bytes.
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))

# Between them, these bring out every cut of the patterns that `_is_predictable` accepts.
_BEFORE_WORD = ("", "..", "a", "A", "1", " ", "\n")
_AFTER_WORD = ("", "s", "1", "\n", "e", "l", ".", "..", " ", " s", "A")
# What a joiner or a virama needs before it to keep the next character in its cluster.
_BEFORE_CLUSTER = ("", "\U0001f469", "\u0915", "\u0915\u094d")

_LLAMA_BRANCHES = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+| ?[^\s\p{L}\p{N}]+[\r\n]*"
_GPT2_BRANCHES = "'s|'t|'re|'ve|'m|'ll|'d"
_KNOWN_PATTERNS = (*(entry.regex for entry in CATALOGUE.values() if not entry.before), _LLAMA_BRANCHES, _GPT2_BRANCHES)
_KNOWN_BRANCHES = frozenset(branch for pattern in _KNOWN_PATTERNS for branch in pattern.split("|"))
_RUN_OF_ONE_CLASS = re.compile(r"( \?)?(\\[pP]\{\w+\}|\\[dDsSwW]|\[(\\.|[^\[\]\\])+\]|[\w .])(\+\+?)?")
_PREDICTABLE_STEPS = {"BertPreTokenizer", "ByteLevel", "CharDelimiterSplit", "Digits", "Metaspace", "Punctuation"}
_PREDICTABLE_STEPS |= {"Whitespace", "WhitespaceSplit"}


def warning_about_merges(old: Model, new: Model) -> str | None:
    """Name the first of the tokens that `new`'s further merges made, and that no text encodes to."""
    made = [token for token in map(new.token_of, new.merges[len(old.merges) :]) if token not in old.vocabulary.ids]
    if not made:
        return None
    findings = islice(_Reachability(new).findings(made, len(old.merges)), _MOST_NAMED + 1)
    found = [f"{token_string(token)!r}, as {reason}" for token, reason in findings]
    if not found:
        return None
    if len(found) > _MOST_NAMED:
        found[-1] = "and more"
    remedy = "For a text that is to be one id, use add_special_tokens, and encode with allowed_special"
    return f"Encoding never gives these new tokens: {'; '.join(found)}. Leave their merges out. {remedy}."


def unreachable_ids(model: Model) -> dict[int, str]:
    """Return the ids that no text encodes to, each with the reason."""
    vocabulary = model.vocabulary
    base_ids = model.base_ids()
    if not model.is_lossless or isinstance(model.rule, Likelihood):
        learned_ids = set(vocabulary.ids.values()) - base_ids
        beaten = learned_ids.difference(encoding_to_themselves(model, learned_ids))
        return dict.fromkeys(sorted(beaten), "its own text encodes to other tokens")
    learned = (token for token, token_id in vocabulary.ids.items() if token_id not in base_ids)
    reasons = {vocabulary.ids[token]: reason for token, reason in _Reachability(model).findings(learned)}
    for byte, token_id in vocabulary.fallback_ids.items():
        if byte in vocabulary.ids:
            reasons[token_id] = "another token has its byte"
    for byte in BYTES:
        byte_id = vocabulary.ids.get(byte, vocabulary.fallback_ids.get(byte))
        if byte_id is not None and _Text.of(byte) is None:
            reasons[byte_id] = "no text has these bytes"
    return dict(sorted(reasons.items()))


class _Text(NamedTuple):
    """A token's whole characters, between the end of one character and the start of another."""

    head: bytes
    body: str
    tail: bytes

    @classmethod
    def of(cls, token: bytes) -> Self | None:
        rest = token.lstrip(_CONTINUATION_BYTES)
        head = token[: len(token) - len(rest)]
        try:
            body, length = codecs.utf_8_decode(rest, "strict", False)
        except UnicodeDecodeError:
            return None
        return cls(head, body, rest[length:]) if len(head) <= 3 else None

    @property
    def is_whole(self) -> bool:
        return not self.head and not self.tail


class _Reachability:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._settings = model.settings
        self._scripts = model.settings.scripts
        self._has_own_scripts = not all(map(is_built_in, self._scripts))
        self._has_trees = any(isinstance(each, SpelledScript) and each.shape == "tree" for each in self._scripts)
        # Only these always take a character apart. Han's characters are each other's components.
        self._grids = [] if self._has_own_scripts else [each for each in self._scripts if isinstance(each, GridScript)]
        self._has_own_shapes = callable(model.settings.units) or self._has_own_scripts
        last_phase = model.settings.phases_from(len(model.merges))[-1]
        units = "utf8" if callable(model.settings.units) else model.settings.units
        self._plain = model.in_phase(last_phase).with_settings(units=units, scripts=Scripts(), normalizer=None)
        self._units = Units(self._plain)
        self._takes_whole_words = isinstance(model.rule, Rank) and model.rule.ignore_merges

    def findings(self, judged: Iterable[bytes], first_step: int = 0) -> Iterator[tuple[bytes, str]]:
        """Yield those that no text encodes to, each with the reason. No merge before `first_step` makes one."""
        steps_by_token: dict[bytes, list[int]] = {token: [] for token in judged if len(token) <= _LONGEST_JUDGED}
        for step, token in enumerate(map(self._model.token_of, self._model.merges[first_step:]), start=first_step):
            if token in steps_by_token:
                steps_by_token[token].append(step)
        tokens = list(filter(self._model.vocabulary.lacking_bytes.isdisjoint, steps_by_token))
        ids = self._model.vocabulary.ids
        self_encoding = set(encoding_to_themselves(self._plain, map(ids.__getitem__, tokens)))  # That settles most.
        for token in tokens:
            reason = self._fault_of_text(token)
            if reason is None and ids[token] not in self_encoding:
                reason = self._fault_of_merges(token, steps_by_token[token])
            if reason:
                yield token, reason

    def _fault_of_text(self, token: bytes) -> str | None:
        """Say why no graph holds these bytes."""
        if self._has_own_scripts and self._may_be_of_a_spelling(token):
            return None
        if self._scripts.parts and has_part(token):
            return None
        text = _Text.of(token)
        if text is None:
            return "no text has these bytes"
        if any(grid.graph(character) for grid in self._grids for character in text.body):
            return "a script takes its characters apart"
        if self._settings.normalizer:
            is_normal = self._settings.normalizer.apply(text.body) == text.body or self._may_be_of_a_spelling(token)
            return None if is_normal else "the normalizer changes its text"
        stretches = self._model.stages(self._model.vocabulary.specials.added).cut(text.body)
        if any(stretch.token_id is not None for stretch in stretches):
            return "an added token is found in it first"
        return None

    def _may_be_of_a_spelling(self, token: bytes) -> bool:
        """A script may put text in a graph that the document does not have."""
        return bool(self._scripts.parts) and (has_part(token) or not self._scripts.spelled_bytes.isdisjoint(token))

    def _fault_of_merges(self, token: bytes, steps: list[int]) -> str | None:
        """Say why none of these steps can make the token."""
        merges = [self._model.merges[step] for step in steps]
        if merges and all(map(self._is_too_long, merges)):
            return f"it joins {len(merges[0])} tokens, and merge_size is {self._settings.merge_size}"
        text = _Text.of(token)
        if text is None:
            return None
        if isinstance(self._model.rule, MergingRule) and not merges and not self._takes_whole_words:
            return "no merge makes it"
        reason = None
        for phase in reversed(self._settings.phases_from(min(steps, default=0) + 1)):
            reason = self._fault_in_phase(token, text, phase)
            if reason is None:
                break
        return reason

    def _is_too_long(self, merge: IdMerge) -> bool:
        if len(merge) <= self._settings.merge_size or self._has_own_shapes:
            return False
        may_be_a_tree = self._has_trees and has_part(self._model.vocabulary.tokens[merge[0]])
        return not may_be_a_tree

    def _fault_in_phase(self, token: bytes, text: _Text, phase: Phase) -> str | None:
        reason = self._fault_in_a_word(token, text, phase)
        if reason is None or not phase.connected or not text.is_whole:
            return reason
        if not all(map(_is_predictable, phase.pretokenizer.splitters)):
            return None
        for words in _as_whole_words(text.body, phase.pretokenizer):
            if not self._knows_shapes(token) or self._merges_whole(NodesSequence(map(self._units.graph, words))):
                return None
            if len(words) > 1:
                reason = "only whole words join, and its words do not merge into it"
        return reason

    def _fault_in_a_word(self, token: bytes, text: _Text, phase: Phase) -> str | None:
        if not self._may_be_of_a_spelling(token):
            for splitter in filter(_is_predictable, phase.pretokenizer.splitters):
                if all(inner for inner, _ in _cuts_in_contexts(text.body, splitter)):
                    return "the pretokenizer cuts it"
        if not self._knows_shapes(token) or (self._takes_whole_words and text.is_whole):
            return None
        graphs = list(self._graphs_in_a_word(token, text))
        if not graphs:
            unit = "cluster" if self._settings.units == "utf8_clusters" else "character"
            return f"it crosses the edge of a {unit} without holding all of it"
        return None if any(map(self._merges_whole, graphs)) else "earlier merges take its bytes another way"

    def _knows_shapes(self, token: bytes) -> bool:
        """The built-in scripts nest their text by characters, as two of the units do anyway."""
        if self._has_own_shapes or not isinstance(self._model.rule, MergingRule):
            return False
        return not self._scripts or token.isascii() or self._settings.units in ("utf8_characters", "characters")

    def _graphs_in_a_word(self, token: bytes, text: _Text) -> Iterator[Graph]:
        if text.is_whole:
            yield self._units.graph(text.body)
        if self._settings.units == "utf8_clusters":
            can_be_flat = not text.body or _can_be_in_one_cluster(text.body, text.tail)
        else:
            is_within_a_character = not text.body and not (text.head and text.tail)
            can_be_flat = self._settings.units == "utf8" or is_within_a_character
        if can_be_flat:
            yield NodesSequence(Node(BYTES[byte]) for byte in token)

    def _merges_whole(self, graph: Graph) -> bool:
        if any(leaf not in self._model.vocabulary.ids for leaf in graph.leaves()):  # A fallback merges with nothing.
            return False
        codes = ",".join(map(str, self._units.codes(graph)))
        return len(self._graph_encoder.encode(codes, self._plain.stages(NO_SPECIALS).native)) == 1

    @cached_property
    def _graph_encoder(self) -> _native.Encoder:
        """An encoder whose text is any graph's codes, written out."""
        return _native.Encoder(
            tokens=self._model.vocabulary.ordinary_tokens,
            grain=_native.Grain.word,
            alphabet=(),
            claim=_read_codes,  # No lambda: the core keeps no reference to it.
            rule=self._model.merging_rule("add_merges").after(len(self._model.merges)).native(self._model),
            splitter=_native.Splitter([]),
            merge_size=self._settings.merge_size,
            connected=False,
        )


def _read_codes(text: str) -> list[int]:
    return list(map(int, text.split(",")))


@lru_cache(maxsize=16)
def _is_predictable(splitter: Splitter) -> bool:
    """Whether a few neighbours show all that it can do. A pattern for UUIDs, say, needs a whole one."""
    if isinstance(splitter, NativeSplitter):
        return True
    if isinstance(splitter, RegexPattern):
        return _is_predictable_pattern(splitter.pattern)
    return _is_predictable_step(json.loads(splitter.config))


def _is_predictable_pattern(pattern: str) -> bool:
    return all(branch in _KNOWN_BRANCHES or _RUN_OF_ONE_CLASS.fullmatch(branch) for branch in pattern.split("|"))


def _is_predictable_step(step: dict[str, Any]) -> bool:
    if step["type"] == "Sequence":
        return all(map(_is_predictable_step, step["pretokenizers"]))
    if step["type"] != "Split":
        return step["type"] in _PREDICTABLE_STEPS
    if "String" in step["pattern"]:
        return len(step["pattern"]["String"]) == 1
    return _is_predictable_pattern(step["pattern"]["Regex"])


def _cuts_in_contexts(text: str, splitter: Splitter | Pretokenizer) -> Iterator[tuple[tuple[int, ...], bool]]:
    """For each context, yield the cuts within the text, and whether it is cut at both its ends."""
    own_characters = dict.fromkeys(text[:8])
    for before, after in product((*_BEFORE_WORD, *own_characters), _AFTER_WORD):
        words = splitter.split(before + text + after)
        cuts = list(accumulate(map(len, words), initial=-len(before)))
        inner = tuple(cut for cut in cuts if 0 < cut < len(text))
        yield inner, 0 in cuts and len(text) in cuts


def _as_whole_words(text: str, pretokenizer: Pretokenizer) -> Iterator[list[str]]:
    """Yield each way in which the text can be a row of whole words."""
    seen = set()
    for inner, is_cut_at_ends in _cuts_in_contexts(text, pretokenizer):
        if is_cut_at_ends and inner not in seen:
            seen.add(inner)
            yield [text[start:end] for start, end in pairwise((0, *inner, len(text)))]


def _can_be_in_one_cluster(text: str, unfinished: bytes = b"") -> bool:
    """`unfinished` holds the first bytes of one more character."""
    last_clusters = (_native.split_clusters(before + text)[-1] for before in _BEFORE_CLUSTER)
    is_in_one = any(len(cluster) >= len(text) for cluster in last_clusters)
    return is_in_one and (not unfinished or _cluster_can_go_on(text[-1], unfinished))


@lru_cache(maxsize=4096)
def _cluster_can_go_on(character: str, unfinished: bytes) -> bool:
    utf8_length = f"{unfinished[0]:08b}".index("0")  # A byte for each leading 1 of the first.
    missing = utf8_length - len(unfinished)
    if missing == 3:  # Too many to try, and whole planes have marks.
        return True
    endings = product(_CONTINUATION_BYTES, repeat=missing)
    completions = ((unfinished + bytes(ending)).decode(errors="ignore") for ending in endings)
    return any(_can_be_in_one_cluster(character + each) for each in completions if each)
