from collections.abc import Callable, Iterator, Sequence
from enum import Enum
from typing import Any, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import NDArray

MAX_VOCABULARY: int
MAX_DOCUMENT_BYTES: int
MAX_MERGE_SIZE: int
MAX_GRAPH_DEPTH: int
MAX_CACHE_BYTES: int
MAX_CANDIDATE_CHARACTERS: int

class Scanner(Enum):
    whole = 0
    runs = 1
    letters = 2
    cased_letters = 3
    phrases = 4
    numbers = 5
    ideographs = 6
    visible_symbols = 7
    spaces = 8

class Pattern:
    def __init__(
        self,
        scanner: Scanner,
        *,
        max_digits: int = 3,
        contractions: bool = False,
        marks_are_letters: bool = False,
        whole_final_space: bool = False,
        marks_follow_letters: bool = False,
        cuts_at_stops: bool = False,
        uncut_after: bytes = b"",
    ) -> None: ...

class Grain(Enum):
    byte = 0
    character = 1
    cluster = 2
    word = 3

class Splitter:
    def __init__(self, chain: list[Pattern], vectorised: bool = True) -> None: ...
    @staticmethod
    def calling(word_ends: Callable[[str], list[int]], /) -> Splitter: ...
    def split(self, text: str, /) -> list[str]: ...

class Step:
    def normalize(self, text: str, /) -> str: ...

class CharacterTable(Step):
    def set(self, first: int, last: int, text: str, surrounds: bool, /) -> None: ...

class CharacterMap(Step):
    def __init__(self, map: bytes, by_clusters: bool, kept: list[tuple[str, int, bool, bool]], /) -> None: ...

class Replacement(Step):
    def __init__(self, old: str, new: str, takes_runs: bool, /) -> None: ...

class Stripping(Step):
    def __init__(self, left: bool, right: bool, /) -> None: ...

class WordSpaces(Step):
    def __init__(self, before_first: bool, marker_suffices: bool, trims_markers: bool, /) -> None: ...

class Nfc(Step):
    def __init__(self, composes_hangul: bool, /) -> None: ...
    def set_class(self, code: int, combining_class: int, /) -> None: ...
    def add_composition(self, first: int, second: int, composed: int, /) -> None: ...
    def add_decomposition(self, code: int, codes: Sequence[int], is_kept: bool, /) -> None: ...

class Prefix(Enum):
    never = 0
    always = 1
    unless_space = 2
    at_start = 3

class Stages:
    def __init__(
        self,
        early: list[tuple[str, int, bool, bool]],
        late: list[tuple[str, int, bool, bool]],
        normalizing: tuple[Step, ...],
        spacing: tuple[Step, ...],
        prefix: Prefix,
    ) -> None: ...

def to_utf8(text: object, argument: str = "text") -> bytes: ...
def is_utf8(data: bytes, without: bytes = b"") -> bool: ...
def batch_of_files(
    files: list[tuple[str, int, int]], by_line: bool, unwanted: bytes, /
) -> Documents | bytes | None: ...
def count_lines(data: bytes, /) -> int: ...
def merge_strings(merges: tuple[tuple[int, ...], ...], strings: list[str], /) -> list[tuple[str, ...]]: ...
def count_sound_merges(tokens: list[bytes], merges: tuple[tuple[int, ...], ...], /) -> int: ...
def last_pairs_by_token(
    tokens: list[bytes], ranks: Sequence[int], by_character: bool, /
) -> list[tuple[int, int] | None]: ...
def last_pairs_by_merge(
    tokens: list[bytes], merges: Sequence[tuple[int, ...]], by_character: bool, /
) -> list[tuple[int, int] | None]: ...
def split_clusters(text: str, /) -> list[str]: ...
def letters_and_marks(text: str, /) -> str: ...
def take_texts(texts: Iterator[str], length: int, /) -> list[str]: ...

class ArrayAsLines:
    @property
    def is_whole(self) -> bool: ...
    def lines_of(self, chunk: bytes, /) -> bytes: ...

class Documents:
    @staticmethod
    def of_json_lines(lines: bytes, field: bytes, unwanted: bytes, /) -> Documents | None: ...
    @staticmethod
    def of_column(offsets: NDArray[np.signedinteger], data: Any, unwanted: bytes, /) -> Documents | None: ...
    def texts(self) -> list[str]: ...

_Jobs: TypeAlias = Iterator[Any]  # As in base/batches.py.

class BadCountsError(ValueError): ...

class WordCounts:
    def __init__(self, keeps_documents: bool) -> None: ...
    def add(
        self, texts: tuple[str, ...], weights: Sequence[int], splitter: Splitter, stages: Stages, threads: int, /
    ) -> None: ...
    @property
    def total_bytes(self) -> int: ...
    @property
    def seconds_joining(self) -> float: ...
    def arrays(self) -> tuple[bytes, ...]: ...
    def add_arrays(
        self, arrays: tuple[bytes, ...], weight: int, min_count: int, unweighted: WordCounts | None = None
    ) -> None: ...
    def pieces(self, clusters: bool) -> dict[str, int]: ...
    def words(self) -> list[tuple[str, int]]: ...
    def documents(self) -> list[tuple[list[int], int]]: ...

def count_jobs(
    jobs: _Jobs, splits: tuple[tuple[WordCounts, Splitter], ...], stages: Stages, threads: int, /
) -> None: ...
def release_free_memory(corpus_bytes: int, /) -> None: ...

class Trainer:
    def __init__(
        self,
        corpus: WordCounts,
        unweighted: WordCounts | None,
        tokens: list[bytes],
        grain: Grain,
        alphabet: Sequence[int],
        claim: Callable[[str], list[int]] | None,
        merge_size: int,
        connected: bool,
        ties_by_ids: bool,
        min_frequency: int,
        max_token_bytes: int,
        max_words: int,
        digits_stay_apart: bool,
        learns_addresses: bool,
        expected_steps: int,
        threads: int,
        least_part: int,
    ) -> None: ...
    def replay(self, merges: Sequence[tuple[int, ...]], /) -> None: ...
    def follow(self, merge: tuple[int, ...], /) -> None: ...
    def run(self, count: int, /) -> tuple[list[tuple[int, ...]], list[bytes], list[int], list[int]]: ...
    @property
    def total_tokens(self) -> int: ...

class LossScorer:
    def __init__(
        self,
        corpus: WordCounts,
        tokens: list[bytes],
        grain: Grain,
        alphabet: Sequence[int],
        claim: Callable[[str], list[int]] | None,
        connected: bool,
    ) -> None: ...
    def score(
        self, in_use: bytes, with_unused: bool, threads: int, /
    ) -> tuple[NDArray[np.int64], NDArray[np.int64]]: ...

class Lattice:
    def __init__(self, corpus: WordCounts, candidates: list[bytes], /) -> None: ...
    def expected_uses(self, probabilities: NDArray[np.float64], scale: float, threads: int, /) -> NDArray[np.int64]: ...
    def best_without(self, scores: NDArray[np.float64], /) -> NDArray[np.float64]: ...

class Rule:
    @staticmethod
    def replay(merges: Sequence[tuple[int, ...]], /) -> Rule: ...
    @staticmethod
    def rank(merges: Sequence[tuple[int, ...]], ignore_merges: bool, unknown: int | None, fuses: bool, /) -> Rule: ...
    @staticmethod
    def likelihood(scores: Sequence[float], unknown: int | None, sums_floats: bool, cuts: bool, /) -> Rule: ...
    @staticmethod
    def wordpiece(unknown: int, longest_word: int, /) -> Rule: ...
    @staticmethod
    def fewest() -> Rule: ...
    @staticmethod
    def unigram(costs: bytes, /) -> Rule: ...

class Encoder:
    def __init__(
        self,
        tokens: list[bytes],
        grain: Grain,
        alphabet: Sequence[int],
        claim: Callable[[str], list[int]] | None,
        rule: Rule,
        splitter: Splitter,
        merge_size: int,
        connected: bool,
        fallback_ids: dict[int, int] = ...,
    ) -> None: ...
    def encode_with_dropout(self, text: str, stages: Stages, seed: int, threshold: int, /) -> list[int]: ...
    def sample(self, text: str, stages: Stages, alpha: float, seed: int, /) -> list[int]: ...
    def encode(self, text: str, stages: Stages, /) -> list[int]: ...
    def encode_batch(self, texts: tuple[str, ...], stages: Stages, threads: int, /) -> list[list[int]]: ...
    def encode_to_numpy(
        self, texts: tuple[str, ...], stages: Stages, threads: int, /
    ) -> tuple[NDArray[np.uint32], NDArray[np.int64]]: ...
    def encode_jobs(
        self, jobs: _Jobs, stages: Stages, threads: int, /
    ) -> tuple[NDArray[np.uint32], NDArray[np.int64]]: ...
    def stream_arrays(
        self,
        jobs: _Jobs,
        stages: Stages,
        before_each: Sequence[int],
        after_each: Sequence[int],
        threads: int,
        take: Callable[[NDArray[np.uint32], NDArray[np.int64]], object],
        /,
    ) -> None: ...
    def stream_lines(
        self,
        jobs: _Jobs,
        stages: Stages,
        before_each: Sequence[int],
        after_each: Sequence[int],
        threads: int,
        take: Callable[[bytes], object],
        /,
    ) -> None: ...
    @property
    def bytes_held(self) -> int: ...

class Restorer:
    def __init__(self, parts: list[bytes], group_parts: list[bytes], characters: dict[bytes, str], /) -> None: ...

class Decoder:
    def __init__(self, tokens: list[bytes], starts_prefixed: bool, prefixed_after: Sequence[int], /) -> None: ...
    def decode_bytes(self, ids: list[SupportsIndex], restorer: Restorer | None, /) -> bytes: ...

class SplitCounter:
    def __init__(self, tokens: list[bytes], starts_prefixed: bool, /) -> None: ...
    def count(
        self, texts: tuple[str, ...], ids: NDArray[np.uint32], bounds: NDArray[np.int64], threads: int, /
    ) -> tuple[int, int, list[int]]: ...

class ScriptSplitCounter:
    def __init__(
        self,
        tokens: list[bytes],
        characters: list[bytes],
        splitter: Splitter,
        spelled_size: Callable[[str], list[int]],
        /,
    ) -> None: ...
    def count(
        self, texts: tuple[str, ...], ids: NDArray[np.uint32], bounds: NDArray[np.int64], threads: int, /
    ) -> tuple[int, int, list[int]]: ...

def text_sizes(texts: tuple[str, ...], threads: int, /) -> tuple[int, int, int, int]: ...
def top_logprobs(
    row: NDArray[np.floating], count: int, vectorised: bool = True
) -> tuple[list[tuple[int, float]], float, float]: ...
