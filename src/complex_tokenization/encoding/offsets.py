"""Where in the text each token came from."""

import re
import struct
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ..base import _native
from ..models import Model
from ..rules import Rank, WordPiece
from ..scripts.late_marks import STEP, Moved
from ..scripts.protocol import part
from ..text import Normalizer, Stretch

Offsets = NDArray[np.int64]

_CHARACTER = re.compile(rb"[^\x80-\xbf][\x80-\xbf]*")
_SIZES = struct.Struct("qq")  # Bytes are joined many times as fast as numbers are yielded.


def offsets_of(
    texts: Iterable[str], ids: Sequence[int], model: Model, specials: frozenset[str]
) -> tuple[Offsets, Offsets]:
    """Return where each token starts and ends among the characters of the texts, taken one after another.

    A token that holds some of a character, or of a claimed cluster, spans all of it.
    """
    stages = model.stages(specials)
    texts = list(texts)
    if not model.is_lossless:
        traced = np.array(list(_traced_offsets(texts, ids, model, specials)), np.int64).reshape(-1, 2)
        return traced[:, 0], traced[:, 1]
    stretches = [stretch for text in texts for stretch in stages.cut(text)]
    spelled = [_spelled(stretch, model) for stretch in stretches]
    character_bounds, byte_bounds = _bounds(spelled, model)
    lengths: Offsets = np.fromiter(map(len, model.vocabulary.tokens_of(ids)), np.int64, len(ids))
    byte_ends = np.cumsum(lengths)
    starts = character_bounds[np.searchsorted(byte_bounds, byte_ends - lengths, side="right") - 1]
    ends = character_bounds[np.searchsorted(byte_bounds, byte_ends)]
    if any(stretch.has_prefix or stretch.text != each.text for stretch, each in zip(stretches, spelled, strict=True)):
        normalized = _normalized_offsets(stretches, spelled)
        starts, ends = normalized[starts], normalized[ends]
    normalizer = model.settings.normalizer
    if not (normalizer and normalizer.is_nfc):  # No other moves a character.
        return starts, ends
    if "".join(texts) == "".join(stretch.text for stretch in stretches):
        return starts, ends
    early = [stretch for text in texts for stretch in stages.early.cut(text)]
    first, last = np.array(list(_origins(early, normalizer))).T
    return first[starts], last[ends - 1]


def _traced_offsets(
    texts: list[str], ids: Sequence[int], model: Model, specials: frozenset[str]
) -> Iterator[tuple[int, int]]:
    """For a model that loses text, each character of its words remembers where it came from."""
    unread = deque(ids)
    start = 0
    for text in texts:
        for stretch in model.stages(specials).cut(text, traces=True):
            by_byte = [span for each, span in zip(stretch.text, stretch.origins, strict=True) for _ in each.encode()]
            done = 0
            for size in token_sizes(stretch, unread, model):
                yield start + by_byte[done][0], start + by_byte[done + size - 1][1]
                done += size
        start += len(text)


def token_sizes(stretch: Stretch, unread: deque[int], model: Model) -> Iterator[int]:
    """Take a stretch's ids, and yield how many of its bytes each stands for."""
    if stretch.token_id is not None:
        unread.popleft()
        yield len(stretch.text.encode())
        return
    vocabulary = model.vocabulary
    for word in model.phase.pretokenizer.split(stretch.text):
        data = word.encode()
        done = 0
        while done < len(data):
            token_id = unread.popleft()
            if token_id == vocabulary.unknown_id:
                size = _size_of_unknown(data, done, vocabulary.tokens[unread[0]] if unread else b"", model)
            else:
                size = len(vocabulary.tokens[token_id])
            yield size
            done += size


def _size_of_unknown(word: bytes, start: int, next_token: bytes, model: Model) -> int:
    if isinstance(model.rule, WordPiece):
        return len(word) - start
    fuses = not isinstance(model.rule, Rank) or model.rule.fuses_unknowns
    end = start
    for found in _CHARACTER.finditer(word, start):
        is_next_token = next_token in model.vocabulary.ids and word.startswith(next_token, end)
        is_spelled = found[0] in model.vocabulary.ids or is_next_token
        is_cut = found[0] == b" " and model.rule.cuts_at_spaces
        if end > start and (is_spelled or is_cut or not fuses):
            break
        end = found.end()
    return end - start


def _spelled(stretch: Stretch, model: Model) -> Stretch:
    """Return the stretch as its tokens hold it."""
    if stretch.token_id is None:
        return stretch
    token = model.vocabulary.tokens[stretch.token_id]
    return stretch._replace(text=token.decode() if _native.is_utf8(token) else "?" * len(token))


def _normalized_offsets(stretches: list[Stretch], spelled: list[Stretch]) -> Offsets:
    """Return where each offset in the tokens' text lies in the normalized text, which has no prefixes."""
    widths = np.ones(1 + sum(len(each.text) for each in spelled), np.int64)
    widths[0] = 0
    start = 1
    for stretch, each in zip(stretches, spelled, strict=True):
        end = start + len(each.text)
        if stretch.token_id is not None:
            widths[start:end] = 0
            widths[start] = len(stretch.text)
        widths[start] -= stretch.has_prefix
        start = end
    return np.cumsum(widths)


def _origins(stretches: list[Stretch], normalizer: Normalizer) -> Iterator[tuple[int, int]]:
    """Yield the span that each normal character comes from: itself, or all of a cluster that was changed."""
    normalize = cache(normalizer.apply)
    start = 0
    for stretch in stretches:
        for cluster in _native.split_clusters(stretch.text):
            normal = normalize(cluster) if stretch.token_id is None else cluster
            end = start + len(cluster)
            if normal == cluster:
                yield from pairwise(range(start, end + 1))
            else:
                yield from [(start, end)] * len(normal)
            start = end


def _bounds(stretches: list[Stretch], model: Model) -> tuple[Offsets, Offsets]:
    """Return where an offset may lie, in characters and in the bytes of tokens."""
    if model.settings.scripts:
        sizes = np.frombuffer(b"".join([_SIZES.pack(0, 0), *_sizes(stretches, model)]), np.int64)
        character_bounds, byte_bounds = sizes.reshape(-1, 2).cumsum(axis=0).T
        return character_bounds, byte_bounds
    data = np.frombuffer("".join(stretch.text for stretch in stretches).encode() + b" ", np.uint8)
    byte_bounds = np.flatnonzero(data & 0xC0 != 0x80)
    return np.arange(len(byte_bounds)), byte_bounds


def _sizes(stretches: list[Stretch], model: Model) -> Iterator[bytes]:
    """For each run that an offset cannot cut, yield its characters and its bytes in tokens, packed."""
    late_marks = model.settings.scripts.late_marks

    @cache
    def of_cluster(cluster: str) -> bytes:
        claimed = model.settings.scripts.graph(cluster)
        if claimed is not None:
            return _SIZES.pack(len(cluster), len(bytes(claimed)))
        return b"".join(_SIZES.pack(1, len(character.encode())) for character in cluster)

    def of_word(word: str) -> bytes:
        if late_marks is None:
            return b"".join(map(of_cluster, _native.split_clusters(word)))
        return b"".join(sizes for moved in late_marks.split(word) for sizes in _sizes_with_a_unit(moved, of_cluster))

    for text, token_id, *_ in stretches:
        if token_id is None:
            yield b"".join(map(of_word, model.phase.pretokenizer.split(text)))
        else:
            yield _SIZES.pack(len(text), len(text.encode()))


def _sizes_with_a_unit(moved: Moved, of_cluster: Callable[[str], bytes]) -> Iterator[bytes]:
    """From the first letter that lost a mark, up to the unit's end, no offset can cut."""
    done = 0
    clusters = deque(_native.split_clusters(moved.text))
    while clusters and done + len(clusters[0]) <= moved.untouched:
        done += len(clusters[0])
        yield of_cluster(clusters.popleft())
    if moved.unit:
        text_bytes = sum(size for _, size in _SIZES.iter_unpack(b"".join(map(of_cluster, clusters))))
        unit_bytes = sum(len(part(name)) for name in moved.unit)
        original_length = len(moved.text) + len(moved.unit) - moved.unit.count(STEP)
        yield _SIZES.pack(original_length - done, text_bytes + unit_bytes)
