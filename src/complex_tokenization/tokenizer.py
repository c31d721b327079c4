"""The tokenizer: it holds one model, and hands the work to an engine."""

from __future__ import annotations

import os
import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, SupportsIndex

import msgspec

from . import _native, drawing
from .arguments import items_of, one_of, thread_count, whole_number
from .corpus.counts import Corpus, Texts
from .encoding.dropout import Dropout
from .encoding.engines import codec_for
from .encoding.reference import graph_of
from .encoding.stream import StreamDecoder
from .formats.atomic import replacing
from .formats.model_file import model_to_json, read_model
from .graph import Graph
from .model import Model
from .reading.reader import Reader
from .recipe import Recipe
from .scripts.collection import Scripts
from .scripts.protocol import Handler, Script
from .settings import Settings
from .text.nfc import nfc
from .text.splitting import Pretokenizer
from .tokens import token_bytes
from .training.engine import Goal, OnMerge
from .training.loop import Learner, MergeStats
from .training.sources import CorpusSource

if TYPE_CHECKING:
    from .encoding.codec import Arrays, Codec

AllowedSpecial = Collection[str] | Literal["all"]

_NO_SPECIALS: frozenset[str] = frozenset()


class Tokenizer:
    """Trains merges on a graph of the text, and encodes by replaying them.

    Args:
        units: what a word is made of: "utf8", "utf8_characters", "utf8_clusters", "characters", or a function
            from a word to a graph.
        merge_size: the most neighbours that one merge joins.
        connected: whether words that have become one token may merge with each other.
        pretokenizer: "gpt4o", "gpt4", "gpt2", "superword", "none", a compiled `regex` pattern, a Hugging Face
            `PreTokenizer`, or a list of those to apply in turn.
        scripts: "hebrew", "han", "hangul", "signwriting", or objects that follow the `Script` protocol.
        special_tokens: texts with ids of their own, which training never merges into or across.
        normalizer: "nfc" to bring text to that form first. Decoding then gives that form.
        tie_break: "first" prefers the candidate that occurs first, "lowest_ids" the one with the smallest ids.
        engine: "native", or "reference" for the plain Python definition.
    """

    def __init__(
        self,
        units: str | Handler = "utf8_characters",
        merge_size: int = 2,
        connected: bool = False,
        pretokenizer: object = "gpt4o",
        *,
        scripts: Iterable[str | Script] = (),
        special_tokens: Iterable[str] = (),
        normalizer: str | None = None,
        tie_break: str = "first",
        engine: str = "native",
    ) -> None:
        settings = Settings(
            units, merge_size, connected, Pretokenizer.of(pretokenizer), tie_break, None, Scripts(scripts), normalizer
        )
        model = Model(settings).with_special_tokens(special_tokens).with_tokens(settings.scripts.parts)
        self.__setstate__((Learner(model), one_of("engine", engine, ("native", "reference"))))

    def __getstate__(self) -> tuple[Learner, str]:
        return self._learner.branch(self._model), self._engine

    def __setstate__(self, state: tuple[Learner, str]) -> None:
        self._learner, self._engine = state
        self._last_codec: Codec | None = None

    @classmethod
    def _of(cls, learner: Learner, engine: str = "native") -> Self:
        tokenizer = cls.__new__(cls)
        tokenizer.__setstate__((learner, engine))
        return tokenizer

    def __repr__(self) -> str:
        settings = self._model.settings
        return f"<{type(self).__name__}: {settings.variant}, {settings.units_name} units, {self.vocab_size} tokens>"

    @property
    def _model(self) -> Model:
        return self._learner.model

    def _codec(self) -> Codec:
        model, codec = self._learner.model, self._last_codec
        if codec is None or codec.model is not model:
            codec = self._last_codec = codec_for(model, self._engine)
        return codec

    # Scripts

    @property
    def scripts(self) -> tuple[Script, ...]:
        """The scripts, in the order in which they are asked."""
        return tuple(self._model.settings.scripts)

    def register_script(self, name: str, handler: Handler) -> None:
        """Let `handler` give the graph of each cluster that begins in the Unicode script `name`, or None."""
        if self._model.rule == "rank":
            raise ValueError("An imported model cannot take a script. Train one of your own.")
        scripts = self._model.settings.scripts.with_function(name, handler)
        self._learner.model = self._model.with_settings(scripts=scripts)

    # Training

    def train(
        self,
        texts: Texts | Corpus,
        num_merges: int | None = None,
        *,
        vocab_size: int | None = None,
        min_frequency: int = 1,
        max_token_bytes: int = 1024,
        progress: bool = False,
        on_merge: OnMerge | None = None,
        threads: int | None = None,
    ) -> list[tuple[str, ...]]:
        """Learn merges until there are `num_merges` of them, or `vocab_size` ids, and return them all.

        `texts` is an iterable of documents, read once, a mapping from each to its count, or a `Corpus`. Both sizes
        are totals: a tokenizer that has merges goes on from them.
        `on_merge(step, total, token, nodes)` runs after each merge.
        """
        goal = Goal(num_merges, vocab_size, min_frequency, max_token_bytes, progress, on_merge)
        count = thread_count(threads)
        self._learner.train(lambda: CorpusSource.read(texts, self._model, self._engine, count, progress), goal)
        return self.get_merges()

    def train_with_parity(
        self,
        corpora: Mapping[str, Texts | Corpus],
        development: Mapping[str, Iterable[str]],
        num_merges: int | None = None,
        *,
        vocab_size: int | None = None,
        ordinary_merges: int = 0,
        min_frequency: int = 1,
        max_token_bytes: int = 1024,
        progress: bool = False,
        on_merge: OnMerge | None = None,
        threads: int | None = None,
    ) -> list[tuple[str, ...]]:
        """Train as `train` does, but after `ordinary_merges`, give each merge to the language that is worst off.

        Both mappings have each language's name. `development` holds translations of one text, line by line.
        """
        from .training.parity import ParitySource

        goal = Goal(num_merges, vocab_size, min_frequency, max_token_bytes, progress, on_merge)
        read = partial(
            CorpusSource.read,
            model=self._model,
            engine_name=self._engine,
            threads=thread_count(threads),
            progress=progress,
        )
        self._learner.train(lambda: ParitySource.read(corpora, development, ordinary_merges, read), goal)
        return self.get_merges()

    def count(self, texts: Texts, *, progress: bool = False, threads: int | None = None, client: Any = None) -> Corpus:
        """Count `texts` for `train`. With a Dask `client`, they must be a `Reader`, and its workers do the work."""
        if client is None:
            return Corpus(Recipe.of(self._model))._count(texts, thread_count(threads), progress)
        from .corpus.cluster import checked_reader, count_on_cluster

        if threads is not None:
            warnings.warn("threads has no effect with a client, whose workers do the counting.", stacklevel=2)
        return count_on_cluster(client, checked_reader(texts), Recipe.of(self._model), progress)

    def get_merges(self) -> list[tuple[str, ...]]:
        """Return the merges in order, each as a tuple of token strings."""
        return self._model.merge_strings()

    def add_merges(self, merges: Iterable[Sequence[str]]) -> None:
        """Append merges, written as `get_merges` gives them. Warn of new tokens that encoding can never give."""
        from .encoding.unreachable import complaint_about_merges

        old = self._model
        new = old.with_merges(merges)
        complaint = complaint_about_merges(old, new)
        self._learner.model = new
        if complaint:
            warnings.warn(complaint, stacklevel=2)

    @property
    def stats(self) -> list[MergeStats]:
        """A dict for each merge that this tokenizer learned. A model file does not keep them."""
        return self._learner.stats()

    def truncated(self, vocab_size: int) -> Self:
        """Return a smaller tokenizer, with the earliest merges and every special token."""
        return self._of(self._learner.branch(self._model.truncated(vocab_size)), self._engine)

    def refined(
        self, texts: Texts | Corpus, vocab_size: int, *, progress: bool = False, threads: int | None = None
    ) -> Self:
        """Return a tokenizer with the `vocab_size` of these tokens that spell `texts` best, by the fewest tokens."""
        from .training.refinement import check_refinable, refined

        model, count = self._model, thread_count(threads)
        check_refinable(model, vocab_size)
        corpus = CorpusSource.read(texts, model, self._engine, count, progress).corpus
        return self._of(Learner(refined(model, corpus, vocab_size, self._engine, count, progress)), self._engine)

    @property
    def parent_ids(self) -> list[int]:
        """For a refined tokenizer, each id in the one that it was refined from."""
        return list(self._model.parent_ids)

    def with_pretokenizer(self, pretokenizer: object) -> Self:
        """Return a tokenizer with the same ids and merges, which cuts words another way."""
        chosen = Pretokenizer.of(pretokenizer)
        model = self._model.with_settings(pretokenizer=chosen)
        if model.phase.pretokenizer != chosen:  # SuperBPE's second phase is plain BPE under a pattern of its own.
            model = model.with_settings(second_phase=None)
        return self._of(self._learner.branch(model), self._engine)

    def spellings(self, old_vocab_size: int) -> dict[int, list[int]]:
        """Map each id from `old_vocab_size` on to the older ids that it was merged from. A special token has none."""
        return self._model.spellings_from(whole_number("old_vocab_size", old_vocab_size, 0, self.vocab_size))

    # Vocabulary

    @property
    def vocab_size(self) -> int:
        return len(self._model.tokens)

    def get_vocab(self) -> dict[str, int]:
        """Map token strings to ids. Where a special token reads like an ordinary one, it wins."""
        model = self._model
        ids = sorted(model.ids.values()) + list(model.special_tokens.values())
        return {model.strings[token_id]: token_id for token_id in ids}

    def token_to_id(self, token: str) -> int | None:
        """Return the id of a token string, or None if the vocabulary lacks it."""
        _native.to_utf8(token, "token")
        try:
            value = token_bytes(token)
        except ValueError:
            return None
        return self._model.special_tokens.get(value.decode(errors="surrogateescape"), self._model.ids.get(value))

    def id_to_token(self, id: int) -> str:
        return self._model.strings[self._model.checked_id(id)]

    @property
    def special_tokens(self) -> dict[str, int]:
        model = self._model
        return {text: id for text, id in model.special_tokens.items() if text not in model.added_tokens}

    def add_special_tokens(self, tokens: Iterable[str]) -> None:
        """Give the next ids to those of these texts that are not special tokens yet."""
        self._learner.model = self._model.with_special_tokens(tokens)

    # Encoding

    def graph(self, text: str, num_merges: int | None = None) -> Graph:
        """Return the text's graph after the first `num_merges` merges, or after all."""
        return graph_of(self._normalized(text), self._model_after(num_merges))

    def draw(self, text: str, path: str | os.PathLike[str], num_merges: int | None = None) -> None:
        """Draw `graph(text, num_merges)` as .svg, .png or .dot, or the merges that lead to it as an animated .gif."""
        drawing.draw(self._normalized(text), self._model_after(num_merges), Path(path))

    def _normalized(self, text: str) -> str:
        _native.to_utf8(text)
        return nfc(text) if self._model.settings.normalizer else text

    def _model_after(self, num_merges: int | None) -> Model:
        model = self._model
        if num_merges is None:
            return model
        count = whole_number("num_merges", num_merges)
        if count == 0:
            return replace(model, merges=(), rule="replay", ignore_merges=False)
        if model.rule == "fewest":
            raise ValueError(
                f"A refined model has no merges, so it cannot stop after {count}. Give no number of merges for its "
                "tokens, or 0 for the graph that it starts from."
            )
        if count >= len(model.merges):
            return model
        return replace(model, merges=model.merges[:count], ignore_merges=False)

    def encode(
        self, text: str, *, allowed_special: AllowedSpecial = (), dropout: float = 0.0, seed: int | None = None
    ) -> list[int]:
        """Return the text's ids. A special token's text is ordinary text unless `allowed_special` names it.

        `dropout` is the chance that each occurrence of a merge is skipped. The same `seed` skips the same ones.
        """
        codec = self._codec()
        if dropout != 0:
            codec.model.require_merges("dropout")
            return codec.encode_with_dropout(text, self._allowed(allowed_special), Dropout.of(dropout, seed))
        is_plain = allowed_special == () and not codec.model.added_tokens  # Spares a sentence a call.
        return codec.encode(text, _NO_SPECIALS if is_plain else self._allowed(allowed_special))

    def encode_batch(
        self, texts: Iterable[str], *, allowed_special: AllowedSpecial = (), threads: int | None = None
    ) -> list[list[int]]:
        return self._codec().encode_batch(_tuple_of(texts), self._allowed(allowed_special), thread_count(threads))

    def encode_to_numpy(
        self, texts: Iterable[str], *, allowed_special: AllowedSpecial = (), threads: int | None = None
    ) -> Arrays:
        """Return `(ids, bounds)`, where document `i` is `ids[bounds[i]:bounds[i + 1]]`. This is the fastest way."""
        return self._codec().encode_to_numpy(_tuple_of(texts), self._allowed(allowed_special), thread_count(threads))

    def encode_to_shards(
        self,
        texts: Reader,
        folder: str | os.PathLike[str],
        *,
        end_of_text: str | None = None,
        allowed_special: AllowedSpecial = (),
        shard_size: int = 64_000_000,
        model_name: str | None = None,
        progress: bool = False,
        threads: int | None = None,
        client: Any = None,
    ) -> dict[str, Any]:
        """Write NumPy files of ids, one for about `shard_size` bytes of input, and return their manifest.

        The same call goes on where a killed one stopped. `end_of_text` is a special token to put after each document.
        """
        from .corpus.cluster import checked_reader
        from .corpus.shards import ShardJob

        if threads is not None and client is not None:
            warnings.warn("threads has no effect with a client, whose workers do the encoding.", stacklevel=2)
        end = None if end_of_text is None else self._model.special_id(end_of_text)
        size = whole_number("shard_size", shard_size, 1)
        job = ShardJob(self._model, Path(folder).absolute(), self._allowed(allowed_special), end, size)
        return dict(
            msgspec.to_builtins(job.run(checked_reader(texts), model_name, thread_count(threads), progress, client))
        )

    def encode_with_offsets(
        self, text: str, *, allowed_special: AllowedSpecial = ()
    ) -> tuple[list[int], list[tuple[int, int]]]:
        """Return the ids, and for each the `(start, end)` of the characters that it touches."""
        from .encoding.offsets import offsets_of

        ids = self.encode(text, allowed_special=allowed_special)
        starts, ends = offsets_of([text], ids, self._model, self._allowed(allowed_special))
        return ids, list(zip(starts.tolist(), ends.tolist(), strict=True))

    def tokenize(self, text: str, *, allowed_special: AllowedSpecial = ()) -> list[str]:
        """Return the text's token strings."""
        strings = self._model.strings
        return [strings[token_id] for token_id in self.encode(text, allowed_special=allowed_special)]

    def _allowed(self, allowed_special: AllowedSpecial) -> frozenset[str]:
        model = self._model
        if allowed_special == "all":
            return model.all_specials
        allowed = frozenset(items_of("allowed_special", allowed_special))
        if unknown := allowed - model.all_specials:
            raise ValueError(
                f"allowed_special names {min(unknown, key=repr)!r}, which is not a special token of this tokenizer. "
                "Add it with add_special_tokens."
            )
        return model.specials_to_find(allowed)

    # Decoding

    def decode(
        self, ids: Iterable[SupportsIndex], *, skip_special_tokens: bool = False, errors: str = "replace"
    ) -> str:
        """Return the text. `errors` says what to do with bytes that are not UTF-8, as for `bytes.decode`."""
        return (
            self._codec().join(ids if type(ids) is list else _ids_of(ids), skip_special_tokens).decode("utf-8", errors)
        )

    def decode_bytes(self, ids: Iterable[SupportsIndex], *, skip_special_tokens: bool = False) -> bytes:
        return self._codec().join(_ids_of(ids), skip_special_tokens)

    def stream_decoder(self, *, skip_special_tokens: bool = False) -> StreamDecoder:
        """Return a decoder with `step(id)` and `flush()`, for ids that come one at a time."""
        return StreamDecoder(self._model, skip_special_tokens)

    # Files

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as one JSON file. An earlier file stays as it was unless this succeeds."""
        with replacing(path) as file:
            file.write(model_to_json(self._model))

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, handlers: Mapping[str, Any] | None = None) -> Self:
        """Read a model file. `handlers` maps the name of each function or script of yours that it uses to it."""
        return cls._of(Learner(read_model(path, handlers or {})))

    # Other libraries

    def save_pretrained(
        self,
        folder: str | os.PathLike[str],
        *,
        bos_token: str | None = None,
        eos_token: str | None = None,
        pad_token: str | None = None,
        chat_template: str | None = None,
    ) -> None:
        """Write a folder for `AutoTokenizer`: standard files where they are exact, and otherwise our own class."""
        from .interop.pretrained import save_pretrained

        roles = {"bos_token": bos_token, "eos_token": eos_token, "pad_token": pad_token}
        save_pretrained(self._model, Path(folder), roles, chat_template)

    @classmethod
    def from_huggingface(cls, name_or_path: str | os.PathLike[str]) -> Self:
        """Import a byte-level BPE tokenizer from the hub, a folder or a tokenizer.json, keeping every id."""
        from .interop.huggingface_import import read_huggingface

        return cls._of(Learner(read_huggingface(name_or_path)))

    @classmethod
    def from_tiktoken(
        cls, path: str | os.PathLike[str], *, pretokenizer: object, special_tokens: Mapping[str, int] | None = None
    ) -> Self:
        """Import a rank file. It holds neither its pattern nor its special tokens with their ids, so pass those."""
        from .interop.tiktoken_file import read_rank_file

        if not isinstance(special_tokens or {}, Mapping):
            raise TypeError("special_tokens must map each text to its id, as in {'<|endoftext|>': 100257}.")
        return cls._of(Learner(read_rank_file(path, Pretokenizer.of(pretokenizer), special_tokens or {})))

    def to_huggingface(self) -> Any:
        """Return a `tokenizers.Tokenizer` that gives the same ids, or raise ValueError if none can."""
        from .interop.export import to_huggingface

        return to_huggingface(self._model)

    def to_tiktoken(self) -> Any:
        """Return a `tiktoken.Encoding` that gives the same ids, or raise ValueError if none can."""
        from .interop.export import to_tiktoken

        return to_tiktoken(self._model)


def _ids_of(ids: Iterable[SupportsIndex]) -> list[SupportsIndex]:
    return ids if isinstance(ids, list) else list(items_of("ids", ids.tolist() if hasattr(ids, "tolist") else ids))


def _tuple_of(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(texts if isinstance(texts, list) else items_of("texts", texts))
