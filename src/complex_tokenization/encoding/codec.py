"""The two engines' encoders and decoders for one model.

The reference builds the graph, lets the rule merge it, and reads the leaves. The native one gives the same ids.
Their `specials` are the special tokens to find in the text.
"""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property, lru_cache, partial
from itertools import accumulate, chain
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple, SupportsIndex

from ..base import _native, real_number, whole_number
from ..graph import Graph, NodesSequence, UnconnectedGraphs, words_of
from ..models import Model, Units
from ..rules.likelihood import Likelihood, sampled_spelling
from ..text.specials import REMEMBERED_CHOICES, AllowedSpecial
from .decoding import TokenBytes, as_first, prefixed_after, starts_prefixed, tokens_to_decode

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from ..base.batches import Jobs
    from ..reading.reader import Inputs
    from ..reading.sections import LastCut, Needs

    Arrays = tuple[NDArray[np.uint32], NDArray[np.int64]]

ENGINES = ("native", "reference")

_MASK = 2**64 - 1
_LEAD_BYTES = bytes(range(0xC2, 0xF5))  # With which the characters beyond ASCII begin.
_IN_UTF8 = bytes(range(0xC0)) + _LEAD_BYTES


def _checked_seed(seed: int | None) -> int:
    return int.from_bytes(os.urandom(8)) if seed is None else whole_number("seed", seed, -(2**63), _MASK) & _MASK


def _drawn(seed: int, occasion: int) -> int:
    """Return 64 random bits, which nothing but these two decides. native/encode/dropout.hpp is its twin."""
    return _scrambled(_scrambled(seed) ^ occasion)


def _scrambled(value: int) -> int:
    """SplitMix64."""
    value = (value + 0x9E3779B97F4A7C15) & _MASK
    value = ((value ^ value >> 30) * 0xBF58476D1CE4E5B9) & _MASK
    value = ((value ^ value >> 27) * 0x94D049BB133111EB) & _MASK
    return value ^ value >> 31


class Framing(NamedTuple):
    """The special tokens to find in a corpus, and the ids to put around each of its documents."""

    specials: frozenset[str]
    start_of_text: int | None = None
    end_of_text: int | None = None

    @classmethod
    def of(
        cls, model: Model, allowed: AllowedSpecial, start_of_text: str | None, end_of_text: str | bool | None
    ) -> Framing:
        """With True, documents end in the model's own end token, unless that already stands before each."""
        if end_of_text is True:
            end_of_text = model.roles.eos_token or model.roles.sep_token
            if end_of_text is None:
                problem = "This model has no end token, so a trainer could not tell where documents end"
                raise ValueError(f"{problem}. Name a special token with `end_of_text`, or pass `end_of_text=False`.")
            if end_of_text == start_of_text:
                end_of_text = None
        specials = model.vocabulary.specials
        start = None if start_of_text is None else specials.id_of(start_of_text)
        end = None if end_of_text is None or end_of_text is False else specials.id_of(end_of_text)
        return cls(specials.to_find(allowed), start, end)

    def ids_around(self) -> tuple[list[int], list[int]]:
        before = [] if self.start_of_text is None else [self.start_of_text]
        after = [] if self.end_of_text is None else [self.end_of_text]
        return before, after


def as_arrays(documents: list[list[int]]) -> Arrays:
    import numpy as np

    ids = np.fromiter(chain.from_iterable(documents), np.uint32)
    bounds = np.fromiter(accumulate(map(len, documents), initial=0), np.int64)
    return ids, bounds


def unmerged_graph(document: str, model: Model) -> Graph:
    words = map(Units(model).graph, model.phase.pretokenizer.split(document))
    return NodesSequence(words) if model.phase.connected else UnconnectedGraphs(words)


def stages_of(graph: Graph, model: Model) -> Iterator[Graph]:
    """Yield the graph, and then again after each change that the rule makes."""
    yield graph
    yield from model.rule.stages(graph, model)


def merged(graph: Graph, model: Model) -> Graph:
    return deque(stages_of(graph, model), maxlen=1)[0]


def graph_of(document: str, model: Model) -> Graph:
    return merged(unmerged_graph(document, model), model)


class ReferenceCodec:
    def __init__(self, model: Model) -> None:
        self.model = model

    def encode(self, text: str, specials: frozenset[str]) -> list[int]:
        return self._encode(text, specials, lambda document: graph_of(document, self.model).leaves())

    def encode_with_dropout(self, text: str, specials: frozenset[str], seed: int, threshold: int) -> list[int]:
        """`threshold` is the chance of a skip, times 2**32."""
        rule = self.model.sampling_rule()

        def spell(word: Graph, start: int) -> list[bytes]:
            def skips(step: int, position: int) -> bool:
                return _drawn(seed, step << 32 | (start + position) % 2**32) >> 32 < threshold

            return rule.tokens_with_dropout(word, self.model, skips)

        return self._encode_by_words(text, specials, spell)

    def sample(self, text: str, specials: frozenset[str], alpha: float, seed: int) -> list[int]:
        def spell(word: Graph, start: int) -> list[bytes]:
            def draw(position: int) -> float:
                return (_drawn(seed, start + position) >> 11) / 2**53

            return sampled_spelling(bytes(word).decode(), self.model.vocabulary, alpha, draw)

        return self._encode_by_words(text, specials, spell)

    def encode_batch(self, texts: tuple[str, ...], specials: frozenset[str], threads: int) -> list[list[int]]:
        for text in texts:
            _native.to_utf8(text, "Each item of texts")
        return [self.encode(text, specials) for text in texts]

    def encode_to_numpy(self, texts: tuple[str, ...], specials: frozenset[str], threads: int) -> Arrays:
        return as_arrays(self.encode_batch(texts, specials, threads))

    def encode_files(self, inputs: Inputs, needs: Needs, specials: frozenset[str], threads: int) -> Arrays:
        return self.encode_to_numpy(tuple(inputs.texts(needs._replace(safe_cut=None))), specials, threads)

    def join(self, ids: list[SupportsIndex], skip_special_tokens: bool) -> bytes:
        joined = b"".join(map(TokenBytes(self.model, skip_special_tokens).step, ids))
        scripts = self.model.settings.scripts
        data = scripts.restorer.restore(joined)
        return scripts.late_marks.restore(data)[0] if scripts.late_marks else data

    def _encode(self, text: str, specials: frozenset[str], tokens_of: Callable[[str], Iterable[bytes]]) -> list[int]:
        _native.to_utf8(text)
        ids: list[int] = []
        for stretch in self.model.stages(specials).cut(text):
            if stretch.token_id is None:
                ids += map(self._id_of, tokens_of(stretch.text))
            else:
                ids.append(stretch.token_id)
        return ids

    def _encode_by_words(
        self, text: str, specials: frozenset[str], spell: Callable[[Graph, int], list[bytes]]
    ) -> list[int]:
        """`spell` gets each word's graph, and the byte where it starts among the leaves of the whole text."""
        start = 0

        def tokens_of(document: str) -> Iterator[bytes]:
            nonlocal start
            for word in words_of(unmerged_graph(document, self.model)):
                yield from spell(word, start)
                start += len(bytes(word))

        return self._encode(text, specials, tokens_of)

    def _id_of(self, token: bytes) -> int:
        vocabulary = self.model.vocabulary
        token_id = vocabulary.ids.get(token, vocabulary.fallback_ids.get(token, vocabulary.unknown_id))
        if token_id is None:
            problem = f"This model has no token for the byte 0x{token[0]:02X}, and its own library would drop it"
            raise ValueError(f"{problem}. Take it out of the text, or train the model further on text that has it.")
        return token_id


class NativeCodec:
    """Its encoder and its decoders are each built when first used."""

    def __init__(self, model: Model) -> None:
        self.model = model
        # The native encoder borrows the functions in these two, so they live as long as it does.
        self._units = Units(model).native_arguments()
        self._splitter = model.rule.native_splitter(model)
        self._late_marks = model.settings.scripts.late_marks
        self._stages = lru_cache(REMEMBERED_CHOICES)(lambda specials: model.stages(specials).native)
        self._tokens = tokens = cache(partial(tokens_to_decode, model))

        @cache
        def decoder(skip_special_tokens: bool) -> _native.Decoder:
            return _native.Decoder(tokens(skip_special_tokens), starts_prefixed(model), list(prefixed_after(model)))

        self._decoder = decoder

    @cached_property
    def encoder(self) -> _native.Encoder:
        return _native.Encoder(
            **self._units,
            rule=self.model.rule.native(self.model),
            splitter=self._splitter,
            merge_size=self.model.settings.merge_size,
            connected=self.model.phase.connected,
            fallback_ids={byte[0]: token_id for byte, token_id in self.model.vocabulary.fallback_ids.items()},
        )

    @cached_property
    def _restorer(self) -> _native.Restorer | None:
        scripts = self.model.settings.scripts
        if not scripts.cluster_parts:
            return None
        return _native.Restorer(scripts.cluster_parts, scripts.group_parts, scripts.characters())

    def encode(self, text: str, specials: frozenset[str]) -> list[int]:
        return self.encoder.encode(text, self._stages(specials))

    def encode_with_dropout(self, text: str, specials: frozenset[str], seed: int, threshold: int) -> list[int]:
        return self.encoder.encode_with_dropout(text, self._stages(specials), seed, threshold)

    def sample(self, text: str, specials: frozenset[str], alpha: float, seed: int) -> list[int]:
        return self.encoder.sample(text, self._stages(specials), alpha, seed)

    def encode_batch(self, texts: tuple[str, ...], specials: frozenset[str], threads: int) -> list[list[int]]:
        return self.encoder.encode_batch(texts, self._stages(specials), threads)

    def encode_to_numpy(self, texts: tuple[str, ...], specials: frozenset[str], threads: int) -> Arrays:
        return self.encoder.encode_to_numpy(texts, self._stages(specials), threads)

    def encode_files(self, inputs: Inputs, needs: Needs, specials: frozenset[str], threads: int) -> Arrays:
        with inputs.jobs(needs) as jobs:
            return self.encoder.encode_jobs(jobs, self._stages(specials), threads)

    def stream_arrays(self, jobs: Jobs, framing: Framing, threads: int, take: Callable[[Any, Any], object]) -> None:
        """Hand on each job's ids and bounds while later ones are read and encoded: in order, but from any thread."""
        self.encoder.stream_arrays(jobs, self._stages(framing.specials), *framing.ids_around(), threads, take)

    def stream_lines(self, jobs: Jobs, framing: Framing, threads: int, take: Callable[[bytes], object]) -> None:
        """Likewise, with each document as a line of ids between spaces."""
        self.encoder.stream_lines(jobs, self._stages(framing.specials), *framing.ids_around(), threads, take)

    def join(self, ids: list[SupportsIndex], skip_special_tokens: bool) -> bytes:
        data = self._decoder(skip_special_tokens).decode_bytes(ids, self._restorer)
        if self.model.settings.decoder:
            return self._with_own_start(data, ids, self._tokens(skip_special_tokens))
        return self._late_marks.restore(data)[0] if self._late_marks else data

    def _with_own_start(self, data: bytes, ids: list[SupportsIndex], tokens: list[bytes]) -> bytes:
        done = 0
        for token_id in filter(tokens.__getitem__, map(int, ids)):
            done += len(tokens[token_id])
            first, is_still_at_start = as_first(self.model, token_id, tokens[token_id])
            if not is_still_at_start:
                return first + data[done:]
        return b""


Codec = NativeCodec | ReferenceCodec


def codec_for(model: Model, engine: str) -> Codec:
    return NativeCodec(model) if engine == "native" else ReferenceCodec(model)


def encode_at_random(
    codec: Codec, text: str, specials: frozenset[str], dropout: float, alpha: float | None, seed: int | None
) -> list[int]:
    """Check these arguments of `Tokenizer.encode`, and draw a spelling."""
    if alpha is None:
        codec.model.sampling_rule()
        if isinstance(dropout, bool) or not isinstance(dropout, Real) or not 0 <= float(dropout) <= 1:
            raise ValueError(f"`dropout` must be a number from 0 to 1, not {dropout!r}.")
        return codec.encode_with_dropout(text, specials, _checked_seed(seed), round(float(dropout) * 2**32))
    if dropout != 0:
        raise ValueError("`dropout` cannot go with `alpha`. Pass only one.")
    if not isinstance(codec.model.rule, Likelihood):
        raise ValueError("Only a Unigram model samples with `alpha`. For this one, pass `dropout`.")
    if not 0 <= real_number("alpha", alpha) <= 100:
        raise ValueError(f"`alpha` must be a number from 0 to 100, such as 0.1, not {alpha!r}.")
    return codec.sample(text, specials, float(alpha), _checked_seed(seed))


def needs_of(codec: Codec, specials: frozenset[str]) -> Needs:
    """An imported model may lack a byte. The reader then tries each text that has it, as only it knows its line."""
    from ..models.safe_cuts import cuts_for_encoding
    from ..reading.sections import Needs

    safe_cut = cuts_for_encoding(codec.model, specials)
    return Needs(safe_cut, _suspect_bytes(codec), lambda text: codec.encode(text, specials))


def encodable(texts: Iterable[str], codecs: Sequence[Codec], safe_cut: LastCut | None = None) -> Iterable[str]:
    """From files, a text that one of the models cannot encode is refused with its line, or is skipped for all."""
    from ..reading.reader import Inputs
    from ..reading.sections import Needs

    def check(text: str) -> None:
        for codec in codecs:
            codec.encode(text, codec.model.vocabulary.specials.added)

    if not isinstance(texts, Inputs):
        return texts
    return texts.texts(Needs(safe_cut, b"".join(map(_suspect_bytes, codecs)), check))


def _suspect_bytes(codec: Codec) -> bytes:
    lacking = bytes(sorted(codec.model.vocabulary.lacking_bytes.intersection(_IN_UTF8)))
    normalizing_may_make_one = codec.model.settings.normalizer and not lacking.isascii()
    return lacking + _LEAD_BYTES if normalizing_may_make_one else lacking
