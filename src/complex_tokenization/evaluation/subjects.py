"""Our tokenizers, and those that only their own library can run, behind one face."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache, cached_property
from itertools import chain
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from ..api.tokenizer import Tokenizer
from ..base import _native, batched, import_extra
from ..display.readable import printable, readable
from ..embeddings.features import Features, features, features_of_texts
from ..encoding.codec import as_arrays, encodable
from ..encoding.decoding import prefixed_after, starts_prefixed
from ..encoding.offsets import offsets_of
from ..interop.formats import read_located
from ..interop.protocol import ReadOptions
from ..interop.sources import Located, located
from ..interop.tokenizer_json.reading import unreadable
from ..storage.lookalikes import FileKind
from ..text import SPACE_MARKER

_TEXTS_PER_CALL = 1000  # Hugging Face's encodings take much more memory than their ids.


class Spans(NamedTuple):
    """The tokens of some texts, and where each lies among the characters of all of them."""

    ids: NDArray[np.uint32]
    bounds: NDArray[np.int64]  # Of the texts, among the ids.
    starts: NDArray[np.int64]
    ends: NDArray[np.int64]


class OwnSubject:
    def __init__(self, tokenizer: Tokenizer) -> None:
        self.own = tokenizer
        self.vocab_size = tokenizer.vocab_size
        self.encode = tokenizer.encode_to_numpy
        self.decode = self.text_in = tokenizer.decode
        self._model = tokenizer.model
        self.unknown_id = tokenizer.model.vocabulary.unknown_id

    @cached_property
    def split_counter(self) -> _native.SplitCounter | _native.ScriptSplitCounter | None:
        if not self._model.is_lossless:
            return None
        tokens = self._model.vocabulary.tokens_to_decode(skip_special_tokens=False)
        if self._model.settings.scripts:
            return self._counter_for_scripts(tokens)
        for token_id in prefixed_after(self._model):  # Decoding drops a space after it.
            tokens[token_id] = b""
        return _native.SplitCounter(tokens, starts_prefixed(self._model))

    def _counter_for_scripts(self, tokens: list[bytes]) -> _native.ScriptSplitCounter | None:
        """It follows clusters that stay as they are, and where they are."""
        model = self._model
        scripts = model.settings.scripts
        if scripts.late_marks or model.settings.normalizer or model.vocabulary.specials.added:
            return None

        @cache
        def spelled_size(cluster: str) -> list[int]:
            claimed = scripts.graph(cluster)
            return [] if claimed is None else [len(bytes(claimed))]

        characters = [scripts.text_of_token(token).decode(errors="ignore").encode() for token in tokens]
        return _native.ScriptSplitCounter(tokens, characters, model.phase.pretokenizer.native(), spelled_size)

    def spans(self, texts: Sequence[str]) -> Spans:
        ids, bounds = self.encode(texts)
        starts, ends = offsets_of(texts, ids.tolist(), self._model, self._model.vocabulary.specials.added)
        return Spans(ids, bounds, starts, ends)

    def label(self, token_id: int) -> str:
        return readable(self._model.vocabulary.tokens[token_id], self._model)

    def bytes_of(self, token_id: int) -> bytes | None:
        return self._model.settings.scripts.text_of_token(self._model.vocabulary.tokens[token_id])

    def features(self) -> Features:
        return features(self.own)


class HuggingFaceSubject:
    """A tokenizer.json that we cannot import, such as CLIP's, or that drops some bytes, as SmolLM2's does.

    Its own library runs it, with nothing added or cut. `own` is the same tokenizer as one of ours, if there is one.
    """

    def __init__(self, file: Located, own: Tokenizer | None) -> None:
        self.own = own
        text = file.data.decode(errors="replace")
        tokenizers = import_extra("tokenizers", "huggingface")
        try:
            self._backend = tokenizers.Tokenizer.from_str(text)
        except Exception as error:  # tokenizers raises nothing more specific.
            raise unreadable(file, str(error)) from None
        self._backend.no_padding()
        self._backend.no_truncation()
        self._backend.post_processor = None  # It would trim the offsets.
        self._backend.encode_special_tokens = True
        self.vocab_size = max(self._backend.get_vocab().values(), default=0) + 1
        fields = msgspec.json.decode(text)
        model = fields["model"]
        unknown = model.get("unk_token")
        self.unknown_id: int | None = self._backend.token_to_id(unknown) if unknown else model.get("unk_id")
        self._byte_decoder = None  # For a file that has tokens of bytes, and leaves its decoder out.
        if self._backend.decoder is None:
            if b'"ByteLevel"' in msgspec.json.encode([fields.get("normalizer"), fields.get("pre_tokenizer")]):
                self._byte_decoder = tokenizers.decoders.ByteLevel()
            elif model.get("byte_fallback"):
                self._byte_decoder = tokenizers.decoders.ByteFallback()

    def encode(self, texts: Sequence[str]) -> tuple[NDArray[np.uint32], NDArray[np.int64]]:
        batches = map(self._backend.encode_batch_fast, batched(texts, _TEXTS_PER_CALL))
        return as_arrays([each.ids for batch in batches for each in batch])

    def decode(self, ids: list[int]) -> str:
        return str(self._backend.decode(ids, skip_special_tokens=False))

    def text_in(self, ids: list[int]) -> str:
        """Return what the tokens hold, even if the file does not say how to decode them."""
        if self._byte_decoder is None:
            return self.decode(ids)
        text = self._byte_decoder.decode(list(map(self._backend.id_to_token, ids)))
        return str(text).replace(SPACE_MARKER, " ")

    def spans(self, texts: Sequence[str]) -> Spans:
        encodings = self._backend.encode_batch(texts)
        ids, bounds = as_arrays([each.ids for each in encodings])
        offsets = chain.from_iterable(chain.from_iterable(each.offsets for each in encodings))
        text_starts = np.cumsum([0, *map(len, texts[:-1])])  # Each text's offsets count from its own start.
        starts, ends = np.fromiter(offsets, np.int64).reshape(-1, 2).T + np.repeat(text_starts, np.diff(bounds))
        # A word marker that is not in the text gets the next character's offsets, but holds none of it.
        overlapping = np.flatnonzero(starts[1:] < ends[:-1])
        markers = [token_id for token_id in np.unique(ids[overlapping]).tolist() if not self.decode([token_id])]
        empty = overlapping[np.isin(ids[overlapping], markers)]
        ends[empty] = starts[empty]
        return Spans(ids, bounds, starts, ends)

    def label(self, token_id: int) -> str:
        if self.own:
            return OwnSubject(self.own).label(token_id)
        return printable(self._backend.id_to_token(token_id) or "")

    def bytes_of(self, token_id: int) -> bytes | None:
        return OwnSubject(self.own).bytes_of(token_id) if self.own else None

    def features(self) -> Features:
        if self.own:
            return features(self.own)
        added = self._backend.get_added_tokens_decoder()
        texts = ("" if each in added else self._backend.id_to_token(each) or "" for each in range(self.vocab_size))
        return features_of_texts([text.replace(SPACE_MARKER, " ").encode() for text in texts])


Subject = OwnSubject | HuggingFaceSubject


def encodable_by(subjects: Iterable[Subject], texts: Iterable[str]) -> Iterable[str]:
    return encodable(texts, [each.own.codec for each in subjects if isinstance(each, OwnSubject)])


def subjects_of(models: Iterable[Any], family: str | None = None) -> list[Subject]:
    """`family` is that of the rank files among them."""
    found = []
    for model in models:
        if not isinstance(model, Tokenizer | str | os.PathLike):
            raise TypeError(f"Each of `models` must be a Tokenizer, a path or a hub name, not {type(model).__name__}.")
        found.append(model if isinstance(model, Tokenizer) else located(model, ReadOptions()))
    has_ranks = any(isinstance(each, Located) and each.kind is FileKind.RANKS for each in found)
    if family is not None and not has_ranks:
        raise ValueError("`family` is for rank files, and no model here is one. Leave it out.")
    return [OwnSubject(each) if isinstance(each, Tokenizer) else _subject_in(each, family) for each in found]


def _subject_in(file: Located, family: str | None) -> Subject:
    if file.kind is FileKind.TOKENIZER_JSON:
        own = _if_it_imports(file)
        return OwnSubject(own) if own and not own.model.vocabulary.lacking_bytes else HuggingFaceSubject(file, own)
    if file.kind is FileKind.SENTENCEPIECE and file.is_named:
        file = replace(file, folder=None)
    model = read_located(file, ReadOptions(family if file.kind is FileKind.RANKS else None))
    return OwnSubject(Tokenizer.of(model))


def _if_it_imports(file: Located) -> Tokenizer | None:
    """Side files would add tokens that the file's own library does not have."""
    try:
        return Tokenizer.of(read_located(replace(file, folder=None), ReadOptions()))
    except ValueError:
        return None
