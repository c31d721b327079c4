"""Where in the text each token came from."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import chain, pairwise

import numpy as np
from numpy.typing import NDArray

from .. import _native
from ..model import Model
from ..text.nfc import nfc

Places = NDArray[np.int64]


def offsets_of(
    texts: Iterable[str], ids: Sequence[int], model: Model, allowed: frozenset[str]
) -> tuple[Places, Places]:
    """Return where each token starts and ends among the characters of the texts, taken one after another.

    A token that holds part of a character, or of a claimed cluster, spans all of it.
    """
    finder = model.special_finder(allowed)
    pieces = [piece for text in texts for piece in (*finder.cut(text), "")]  # Text is at even indices.
    if model.settings.normalizer:
        normal_pieces = [piece if index % 2 else nfc(piece) for index, piece in enumerate(pieces)]
        if normal_pieces != pieces:
            return _offsets_through_nfc(pieces, normal_pieces, ids, model)
    return _offsets(pieces, ids, model)


def _offsets_through_nfc(
    pieces: list[str], normal_pieces: list[str], ids: Sequence[int], model: Model
) -> tuple[Places, Places]:
    """NFC stays within a cluster. Each character of one that it changes comes from all of that cluster."""
    nfc_of_cluster = cache(nfc)
    origins: list[tuple[int, int]] = []
    at = 0
    for index, piece in enumerate(pieces):
        for cluster in _native.split_clusters(piece):
            normal = cluster if index % 2 else nfc_of_cluster(cluster)
            end = at + len(cluster)
            origins += pairwise(range(at, end + 1)) if normal == cluster else [(at, end)] * len(normal)
            at = end
    (starts, ends), (first, last) = _offsets(normal_pieces, ids, model), np.array(origins).T
    return first[starts], last[ends - 1]


def _offsets(pieces: list[str], ids: Sequence[int], model: Model) -> tuple[Places, Places]:
    if model.settings.scripts:
        sizes = np.fromiter(chain((0, 0), _sizes(pieces, model)), np.int64)
        character_bounds, byte_bounds = sizes.reshape(-1, 2).cumsum(axis=0).T
    else:
        byte_bounds = np.flatnonzero(np.frombuffer("".join(pieces).encode() + b" ", np.uint8) & 0xC0 != 0x80)
        character_bounds = np.arange(len(byte_bounds))
    lengths: Places = np.fromiter(map(len, map(model.tokens.__getitem__, ids)), np.int64, len(ids))
    ends = np.cumsum(lengths)
    first = character_bounds[np.searchsorted(byte_bounds, ends - lengths, side="right") - 1]
    return first, character_bounds[np.searchsorted(byte_bounds, ends)]


def _sizes(pieces: list[str], model: Model) -> Iterator[int]:
    """For each stretch that an offset cannot cut, yield its characters and then its bytes in tokens."""

    @cache
    def of_cluster(cluster: str) -> list[int]:
        if (claimed := model.settings.scripts.graph(cluster)) is not None:
            return [len(cluster), len(bytes(claimed))]
        return [size for character in cluster for size in (1, len(character.encode()))]

    for index, piece in enumerate(pieces):
        if index % 2:
            yield from (len(piece), len(piece.encode()))
        else:
            for word in model.phase.pretokenizer.split(piece):
                yield from chain.from_iterable(map(of_cluster, _native.split_clusters(word)))
