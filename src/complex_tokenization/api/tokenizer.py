"""The tokenizer: it holds one model, and hands the work to the rooms below.

What loading and encoding do not need is imported where it is used, since every program pays for an import here.
"""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, SupportsIndex, TypeVar

import msgspec

from .. import _native
from ..base.arguments import items_of, one_of, thread_count, whole_number
from ..base.public import public
from ..base.token_strings import fallback_byte, token_bytes
from ..encoding.dropout import Dropout
from ..encoding.engines import ENGINES, codec_for
from ..encoding.reference import graph_of
from ..encoding.stream import StreamDecoder
from ..graph import Graph
from ..model.model import Model
from ..model.settings import Settings
from ..model.vocabulary import Vocabulary
from ..rules import Rank, Replay
from ..scripts.collection import Scripts
from ..scripts.protocol import Handler, Script
from ..storage.model_file import read_model, write_model
from ..text.normalizers import chosen_normalizer
from ..text.specials import NO_SPECIALS, AllowedSpecial
from ..text.splitters import Pretokenizer
from ..training.history import MergeStats
from ..training.learner import Learner
from ..training.options import MAX_TOKEN_BYTES, MIN_FREQUENCY, OnMerge, TrainingOptions

if TYPE_CHECKING:
    from ..corpus.corpus import Corpus, Countable
    from ..encoding.codec import Arrays, Codec
    from ..reading.reader import Reader
    from ..training.data import CountedText

AnyTokenizer = TypeVar("AnyTokenizer", bound="Tokenizer")


class _DefaultSize(int):
    """The first release's default, told apart from the same number when a caller gives it."""


_USUAL_SHARD_SIZE = _DefaultSize(64_000_000)


@public
class Tokenizer:
    """Trains merges on a graph of the text, and encodes by replaying them.

    Args:
        units: what a word is made of: "utf8", "utf8_characters", "utf8_clusters", "characters", or a function
            from a word to a graph.
        merge_size: the most neighbours that one merge joins.
        connected: whether words that have become one token may merge with each other.
        pretokenizer: a pattern's name, such as "gpt4o", "llama3" or "none", a compiled `regex` pattern, a Hugging
            Face `PreTokenizer`, or a list of those to apply in turn.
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
            units=units,
            merge_size=merge_size,
            connected=connected,
            pretokenizer=Pretokenizer.of(pretokenizer),
            tie_break=tie_break,
            scripts=Scripts(scripts),
            normalizer=chosen_normalizer(normalizer),
        )
        vocabulary = Vocabulary().with_special_tokens(special_tokens).with_tokens(settings.scripts.parts)
        model = Model(settings, vocabulary, Replay())
        self._hold(Learner(model), one_of("engine", engine, ENGINES))

    def _hold(self, learner: Learner, engine: str) -> None:
        self._learner = learner
        self._engine = engine
        self._last_codec: Codec | None = None

    def _derived(self, model: Model) -> Self:
        """Return a tokenizer for a model whose merges are the first of this one's."""
        return tokenizer_of(Learner(model, self._learner.history), self._engine, type(self))

    def __getstate__(self) -> dict[str, Any]:
        from .pickles import state_of

        return state_of(self._learner, self._engine)

    def __setstate__(self, state: Any) -> None:
        from .pickles import from_state

        self._hold(*from_state(state))

    def __copy__(self) -> Self:
        return self._derived(self._model)

    def __repr__(self) -> str:
        settings = self._model.settings
        return f"<{type(self).__name__}: {settings.variant}, {settings.units_name} units, {self.vocab_size} tokens>"

    @property
    def _model(self) -> Model:
        return self._learner.model

    def _codec(self) -> Codec:
        model = self._learner.model
        codec = self._last_codec
        if codec is None or codec.model is not model:
            codec = codec_for(model, self._engine)
            self._last_codec = codec
        return codec

    # Scripts

    @property
    def scripts(self) -> tuple[Script, ...]:
        """The scripts, in the order in which they are asked."""
        return tuple(self._model.settings.scripts)

    def register_script(self, name: str, handler: Handler) -> None:
        """Let `handler` give the graph of each cluster that begins in the Unicode script `name`, or None."""
        if not self._model.rule.takes_scripts:
            raise ValueError("An imported or a unigram model cannot take a script. Train one of your own.")
        scripts = self._model.settings.scripts.with_function(name, handler)
        self._learner.model = self._model.with_settings(scripts=scripts)

    # Training

    def train(
        self,
        texts: Countable,
        num_merges: int | None = None,
        *,
        vocab_size: int | None = None,
        min_frequency: int = MIN_FREQUENCY,
        max_token_bytes: int = MAX_TOKEN_BYTES,
        progress: bool = False,
        on_merge: OnMerge | None = None,
        threads: int | None = None,
    ) -> list[tuple[str, ...]]:
        """Learn merges until there are `num_merges` of them, or `vocab_size` ids, and return them all.

        `texts` is an iterable of documents, read once, a mapping from each to its count, or a `Corpus`. Both sizes
        are totals: a tokenizer that has merges goes on from them.
        `on_merge(step, total, token, nodes)` runs after each merge.
        """
        options = TrainingOptions(num_merges, vocab_size, min_frequency, max_token_bytes, progress, on_merge)
        self._learner.train(partial(self._counted, texts, thread_count(threads), progress), options)
        return self.get_merges()

    def train_with_parity(
        self,
        corpora: Mapping[str, Countable],
        development: Mapping[str, Iterable[str]],
        num_merges: int | None = None,
        *,
        vocab_size: int | None = None,
        ordinary_merges: int = 0,
        min_frequency: int = MIN_FREQUENCY,
        max_token_bytes: int = MAX_TOKEN_BYTES,
        progress: bool = False,
        on_merge: OnMerge | None = None,
        threads: int | None = None,
    ) -> list[tuple[str, ...]]:
        """Train as `train` does, but after `ordinary_merges`, give each merge to the language that is worst off.

        Both mappings have each language's name. `development` holds translations of one text, line by line.
        """
        from ..training.parity import Languages

        options = TrainingOptions(num_merges, vocab_size, min_frequency, max_token_bytes, progress, on_merge)
        count = partial(self._counted, threads=thread_count(threads), progress=progress)
        self._learner.train(partial(Languages.read, corpora, development, ordinary_merges, count), options)
        return self.get_merges()

    def count(
        self, texts: Countable, *, progress: bool = False, threads: int | None = None, client: Any = None
    ) -> Corpus:
        """Count `texts` for `train`. With a Dask `client`, they must be a `Reader`, and its workers do the work."""
        from ..corpus.corpus import Corpus
        from ..corpus.dask_jobs import count_with_dask
        from ..model.count_settings import CountSettings
        from ..reading.reader import inputs_of

        if client is None:
            return Corpus(self._counted(texts, thread_count(threads), progress).counts)
        if threads is not None:
            warnings.warn("threads has no effect with a client, whose workers do the counting.", stacklevel=2)
        return Corpus(count_with_dask(client, inputs_of(texts), CountSettings.of(self._model), progress))

    def _counted(self, texts: Countable, threads: int, progress: bool) -> CountedText:
        from ..corpus.corpus import counts_of
        from ..model.count_settings import CountSettings
        from ..training.data import CountedText

        counts = counts_of(texts, CountSettings.of(self._model), threads, progress)
        return CountedText(counts, self._engine)

    def get_merges(self) -> list[tuple[str, ...]]:
        """Return the merges in order, each as a tuple of token strings."""
        return self._model.merge_strings()

    def add_merges(self, merges: Iterable[Sequence[str]]) -> None:
        """Append merges, written as `get_merges` gives them. Warn of new tokens that encoding can never give."""
        from ..editing.extend import with_written_merges
        from ..editing.unreachable import warning_about_merges

        old = self._model
        new = with_written_merges(old, merges)
        warning = warning_about_merges(old, new)
        self._learner.model = new
        if warning:
            warnings.warn(warning, stacklevel=2)

    @property
    def stats(self) -> list[MergeStats]:
        """A dict for each merge that this tokenizer learned. A model file does not keep them."""
        return self._learner.stats()

    def truncated(self, vocab_size: int) -> Self:
        """Return a smaller tokenizer, with the earliest merges and every special token."""
        from ..editing.truncate import truncated

        return self._derived(truncated(self._model, vocab_size))

    def pruned(self, texts: Countable, vocab_size: int, *, progress: bool = False, threads: int | None = None) -> Self:
        """Return a smaller tokenizer without the tokens that `texts` use least. It still merges, and exports as before.

        Bytes, special tokens and whatever a kept token is made of all stay.
        """
        from ..editing.prune import check_prunable, pruned

        threads = thread_count(threads)
        check_prunable(self._model, vocab_size)
        counts = self._counted(texts, threads, progress).counts
        model = pruned(self._model, [counts], vocab_size, self._engine, threads)
        return tokenizer_of(Learner(model), self._engine, type(self))

    def refined(
        self,
        texts: Countable,
        vocab_size: int,
        *,
        rule: str = "fewest",
        progress: bool = False,
        threads: int | None = None,
    ) -> Self:
        """Return a tokenizer with the `vocab_size` of these tokens that encode `texts` best, by the fewest tokens.

        Under `rule="unigram"`, the likeliest of the shortest spellings wins, and the result exports to tokenizer.json.
        """
        from ..editing.refine import check_refinable, refined

        threads = thread_count(threads)
        check_refinable(self._model, vocab_size, rule)
        counts = self._counted(texts, threads, progress).counts
        return self._derived(refined(self._model, counts, vocab_size, rule, self._engine, threads, progress))

    @property
    def parent_ids(self) -> list[int]:
        """After `truncated`, `pruned` or `refined`: for each id, the same token's id in the tokenizer before."""
        return list(self._model.parent_ids)

    def with_pretokenizer(self, pretokenizer: object) -> Self:
        """Return a tokenizer with the same ids and merges, which cuts words another way.

        For an imported model, it warns of the tokens that no longer encode to themselves.
        """
        from ..editing.repatterning import report_of_stranded, stranded_ids, with_pretokenizer

        model = with_pretokenizer(self._model, Pretokenizer.of(pretokenizer))
        if isinstance(model.rule, Rank) and (stranded := stranded_ids(self._model, model)):
            warnings.warn(report_of_stranded(stranded, model), stacklevel=2)
        return self._derived(model)

    def spellings(self, old_vocab_size: int) -> dict[int, list[int]]:
        """Map each id from `old_vocab_size` on to the older ids that it was merged from. A special token has none."""
        from ..editing.extend import in_old_ids

        return in_old_ids(self._model, whole_number("old_vocab_size", old_vocab_size, 0, self.vocab_size))

    # Vocabulary

    @property
    def vocab_size(self) -> int:
        return len(self._model.vocabulary)

    def get_vocab(self) -> dict[str, int]:
        """Map token strings to ids. Where a special token reads like an ordinary one, it wins."""
        vocabulary = self._model.vocabulary
        ids = [*vocabulary.ids.values(), *vocabulary.fallback_ids.values(), *vocabulary.specials.ids.values()]
        return {vocabulary.names_for_users[token_id]: token_id for token_id in ids}

    def token_to_id(self, token: str) -> int | None:
        """Return the id of a token string, or None if the vocabulary lacks it."""
        _native.to_utf8(token, "token")
        try:
            value = token_bytes(token)
        except ValueError:
            return None
        vocabulary = self._model.vocabulary
        text = value.decode(errors="surrogateescape")
        fallback_id = vocabulary.fallback_ids.get(fallback_byte(token) or b"")
        return vocabulary.specials.ids.get(text, vocabulary.ids.get(value, fallback_id))

    def id_to_token(self, id: int) -> str:
        vocabulary = self._model.vocabulary
        return vocabulary.names_for_users[vocabulary.checked_id(id)]

    @property
    def special_tokens(self) -> dict[str, int]:
        specials = self._model.vocabulary.specials
        return {text: token_id for text, token_id in specials.ids.items() if text not in specials.added}

    def add_special_tokens(self, tokens: Iterable[str]) -> None:
        """Give the next ids to those of these texts that are not special tokens yet."""
        self._learner.model = self._model.with_special_tokens(tokens)

    # Encoding

    def graph(self, text: str, num_merges: int | None = None) -> Graph:
        """Return the text's graph after the first `num_merges` merges, or after all."""
        return graph_of(self._normalized(text), self._model_after(num_merges))

    def draw(self, text: str, path: str | os.PathLike[str], num_merges: int | None = None) -> None:
        """Draw `graph(text, num_merges)` as .svg, .png or .dot, or the merges that lead to it as an animated .gif."""
        from ..display import drawing

        drawing.draw(self._normalized(text), self._model_after(num_merges), Path(path))

    def _normalized(self, text: str) -> str:
        _native.to_utf8(text)
        return "".join(stretch.text for stretch in self._model.stages(NO_SPECIALS).cut(text))

    def _model_after(self, num_merges: int | None) -> Model:
        from ..editing.truncate import after_merges

        if num_merges is None:
            return self._model
        return after_merges(self._model, whole_number("num_merges", num_merges))

    def encode(
        self, text: str, *, allowed_special: AllowedSpecial = (), dropout: float = 0.0, seed: int | None = None
    ) -> list[int]:
        """Return the text's ids. A special token's text is ordinary text unless `allowed_special` names it.

        `dropout` is the chance that each occurrence of a merge is skipped, or under the unigram rule, of a token.
        The same `seed` skips the same ones.
        """
        codec = self._codec()
        specials = codec.model.vocabulary.specials
        found = specials.added if allowed_special == () else specials.to_find(allowed_special)  # Spares a call.
        if dropout != 0:
            codec.model.sampling_rule()
            return codec.encode_with_dropout(text, found, Dropout.of(dropout, seed))
        return codec.encode(text, found)

    def encode_batch(
        self, texts: Iterable[str], *, allowed_special: AllowedSpecial = (), threads: int | None = None
    ) -> list[list[int]]:
        return self._codec().encode_batch(_tuple_of(texts), self._to_find(allowed_special), thread_count(threads))

    def encode_to_numpy(
        self, texts: Iterable[str], *, allowed_special: AllowedSpecial = (), threads: int | None = None
    ) -> Arrays:
        """Return `(ids, bounds)`, where document `i` is `ids[bounds[i]:bounds[i + 1]]`. This is the fastest way."""
        from ..reading.reader import inputs_in

        specials = self._to_find(allowed_special)
        threads = thread_count(threads)
        inputs = inputs_in(texts)
        if inputs is None:
            return self._codec().encode_to_numpy(_tuple_of(texts), specials, threads)
        return self._codec().encode_batches(inputs.batches(), specials, threads)

    def encode_to_shards(
        self,
        texts: Reader,
        folder: str | os.PathLike[str],
        *,
        layout: str = "npy",
        start_of_text: str | None = None,
        end_of_text: str | None = None,
        allowed_special: AllowedSpecial = (),
        shard_size: int | None = _USUAL_SHARD_SIZE,
        model_name: str | None = None,
        progress: bool = False,
        threads: int | None = None,
        client: Any = None,
    ) -> dict[str, Any]:
        """Write shards of ids, and return their manifest. The same call goes on where a killed one stopped.

        Args:
            layout: the files that a trainer reads: "npy", "megatron", "datatrove" or "llmc".
            start_of_text: a special token to put before each document.
            end_of_text: one to put after each.
            shard_size: about how many bytes of input make a shard. By default 64 MB for "npy", and otherwise 1 GB.
        """
        from ..encoding.framing import Framing
        from ..reading.reader import inputs_of
        from ..shards.job import ShardJob
        from ..shards.layouts import LAYOUTS

        if threads is not None and client is not None:
            warnings.warn("threads has no effect with a client, whose workers do the encoding.", stacklevel=2)
        framing = Framing.of(self._model, allowed_special, start_of_text, end_of_text)
        usual_size = LAYOUTS[one_of("layout", layout, tuple(LAYOUTS))].usual_size
        is_usual = shard_size is None or shard_size is _USUAL_SHARD_SIZE
        size = usual_size if is_usual else whole_number("shard_size", shard_size, 1)
        job = ShardJob(self._model, Path(folder).absolute(), framing, size, layout)
        manifest = job.run(inputs_of(texts), model_name, thread_count(threads), progress, client)
        return dict(msgspec.to_builtins(manifest))

    def encode_with_offsets(
        self, text: str, *, allowed_special: AllowedSpecial = ()
    ) -> tuple[list[int], list[tuple[int, int]]]:
        """Return the ids, and for each the `(start, end)` of the characters that it touches."""
        from ..encoding.offsets import offsets_of

        ids = self.encode(text, allowed_special=allowed_special)
        starts, ends = offsets_of([text], ids, self._model, self._to_find(allowed_special))
        return ids, list(zip(starts.tolist(), ends.tolist(), strict=True))

    def tokenize(self, text: str, *, allowed_special: AllowedSpecial = ()) -> list[str]:
        """Return the text's token strings."""
        strings = self._model.vocabulary.names_for_users
        return [strings[token_id] for token_id in self.encode(text, allowed_special=allowed_special)]

    def _to_find(self, allowed_special: AllowedSpecial) -> frozenset[str]:
        return self._model.vocabulary.specials.to_find(allowed_special)

    # Decoding

    def decode(
        self, ids: Iterable[SupportsIndex], *, skip_special_tokens: bool = False, errors: str = "replace"
    ) -> str:
        """Return the text. `errors` says what to do with bytes that are not UTF-8, as for `bytes.decode`."""
        listed = ids if type(ids) is list else _ids_of(ids)  # Spares a call.
        return self._codec().join(listed, skip_special_tokens).decode("utf-8", errors)

    def decode_bytes(self, ids: Iterable[SupportsIndex], *, skip_special_tokens: bool = False) -> bytes:
        return self._codec().join(_ids_of(ids), skip_special_tokens)

    def stream_decoder(self, *, skip_special_tokens: bool = False) -> StreamDecoder:
        """Return a decoder with `step(id)` and `flush()`, for ids that come one at a time."""
        return StreamDecoder(self._model, skip_special_tokens)

    # Files

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as one JSON file. An earlier file stays as it was unless this succeeds."""
        write_model(self._model, path)

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, handlers: Mapping[str, Any] | None = None) -> Self:
        """Read a model file. `handlers` maps the name of each function or script of yours that it uses to it."""
        model = read_model(path, handlers or {})
        return tokenizer_of(Learner(model), cls=cls)

    @classmethod
    def from_pretrained(
        cls,
        source: str | os.PathLike[str],
        *,
        family: str | None = None,
        revision: str | None = None,
        subfolder: str | None = None,
    ) -> Self:
        """Open any tokenizer that this package can run, keeping every id.

        Args:
            source: a model file of ours, a name on the hub, a folder, a tokenizer.json, a SentencePiece model, a
                tekken.json, a GGUF file or a rank file.
            family: whose rank file it is: "llama3", "llama4", "qwen2", or the name of one of tiktoken's encodings.
            revision: a branch, tag or commit on the hub.
            subfolder: where the tokenizer lies within the folder or the repository.
        """
        from ..interop.importing import read_source
        from ..interop.protocol import ReadOptions

        model = read_source(source, ReadOptions(family, revision, subfolder))
        return tokenizer_of(Learner(model), cls=cls)

    # Other libraries

    def export(
        self,
        path: str | os.PathLike[str],
        *,
        format: str | None = None,
        bos_token: str | None = None,
        eos_token: str | None = None,
        pad_token: str | None = None,
        chat_template: str | None = None,
        add_bos_token: bool | None = None,
        add_eos_token: bool | None = None,
        add_prefix_space: bool | None = None,
        weights: str | os.PathLike[str] | None = None,
        llama_cpp: str | os.PathLike[str] | None = None,
    ) -> dict[str, Any]:
        """Write the model for another library with the very same ids, or raise ValueError if that cannot be.

        Args:
            path: NAME.json, NAME.tiktoken, NAME.gguf, or else a folder.
            format: "huggingface", "tiktoken", "gguf" or "transformers", in place of what the name says.
            bos_token: the special token that starts a text. Only a folder or a GGUF file holds this and the next five.
            eos_token: the one that ends a text.
            pad_token: the one that pads a batch.
            chat_template: Jinja text.
            add_bos_token: whether the other library puts `bos_token` before each text. By default, as the model says.
            add_eos_token: whether it puts `eos_token` after each.
            add_prefix_space: for a folder, put a space before each text that has none, for token classification.
            weights: for GGUF, the folder of a transformers model, whose weights go into the file too.
            llama_cpp: with `weights`, the folder of llama.cpp's source, whose converter is run.

        Returns:
            The `format`, a `note` on loading it, and the `arguments` that the file cannot hold.
        """
        from ..interop.exporting import export
        from ..interop.protocol import WriteOptions

        roles = bos_token, eos_token, pad_token, chat_template, add_bos_token, add_eos_token
        options = WriteOptions(*roles, add_prefix_space, weights, llama_cpp)
        return dict(export(self._model, Path(path), format, options))

    def save_pretrained(
        self,
        folder: str | os.PathLike[str],
        *,
        bos_token: str | None = None,
        eos_token: str | None = None,
        pad_token: str | None = None,
        chat_template: str | None = None,
        **options: Any,
    ) -> None:
        """Write a folder for `AutoTokenizer`: standard files where they are exact, and otherwise our own class.

        It takes the options of `export`.
        """
        options |= {"bos_token": bos_token, "eos_token": eos_token, "pad_token": pad_token}
        self.export(folder, format="transformers", chat_template=chat_template, **options)

    def save_gguf(self, path: str | os.PathLike[str], **options: Any) -> None:
        """Write a GGUF file for llama.cpp, or raise ValueError if that would give other ids.

        It takes the options of `export`. With `weights` and `llama_cpp`, the file is a whole model.
        """
        self.export(path, format="gguf", **options)

    def export_obstacles(self) -> dict[str, str | None]:
        """Say where the model runs: for "huggingface", "gguf" and "tiktoken", why it does not export, or None."""
        from ..interop.places import obstacles_of

        return obstacles_of(self._model)

    @classmethod
    def from_huggingface(cls, name_or_path: str | os.PathLike[str]) -> Self:
        """Import a BPE tokenizer from the hub, a folder or a tokenizer.json, as `from_pretrained` does."""
        from ..interop.importing import read_source
        from ..interop.protocol import ReadOptions

        model = read_source(name_or_path, ReadOptions(is_import=True))
        return tokenizer_of(Learner(model), cls=cls)

    @classmethod
    def from_tiktoken(
        cls, path: str | os.PathLike[str], *, pretokenizer: object, special_tokens: Mapping[str, int] | None = None
    ) -> Self:
        """Import a rank file. It holds neither its pattern nor its special tokens with their ids, so pass those."""
        from ..interop.protocol import ReadOptions
        from ..interop.rank_file.reading import read
        from ..interop.sources import Located

        if not isinstance(special_tokens or {}, Mapping):
            raise TypeError("special_tokens must map each text to its id, as in {'<|endoftext|>': 100257}.")
        options = ReadOptions(pretokenizer=Pretokenizer.of(pretokenizer), special_tokens=special_tokens)
        model = read(Located(str(path), path), options)
        return tokenizer_of(Learner(model), cls=cls)

    def to_huggingface(self) -> Any:
        """Return a `tokenizers.Tokenizer` that gives the same ids, or raise ValueError if none can."""
        from ..interop.exporting import explaining_refusal
        from ..interop.tokenizer_json import TOKENIZER_JSON

        with explaining_refusal(TOKENIZER_JSON, self._model):
            return TOKENIZER_JSON.in_its_library(self._model)

    def to_tiktoken(self) -> Any:
        """Return a `tiktoken.Encoding` that gives the same ids, or raise ValueError if none can."""
        from ..interop.exporting import explaining_refusal
        from ..interop.rank_file import RANK_FILE

        with explaining_refusal(RANK_FILE, self._model):
            return RANK_FILE.in_its_library(self._model)


# The rooms above reach a tokenizer's inner values through these. They are not public.


def model_of(tokenizer: Tokenizer) -> Model:
    return tokenizer._model


def learner_of(tokenizer: Tokenizer) -> Learner:
    return tokenizer._learner


def codec_of(tokenizer: Tokenizer) -> Codec:
    return tokenizer._codec()


def tokenizer_of(
    learner: Learner,
    engine: str = "native",
    cls: type[AnyTokenizer] = Tokenizer,  # type: ignore[assignment]
) -> AnyTokenizer:
    tokenizer = cls.__new__(cls)
    tokenizer._hold(learner, engine)
    return tokenizer


def _ids_of(ids: Iterable[SupportsIndex]) -> list[SupportsIndex]:
    if isinstance(ids, list):
        return ids
    if hasattr(ids, "tolist"):
        ids = ids.tolist()
    return list(items_of("ids", ids))


def _tuple_of(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(texts if isinstance(texts, list) else items_of("texts", texts))
