"""The tokenizer. Its methods check their arguments, and hand on to the rooms.

A room that loading and encoding do not need is imported by the method that uses it, so that a program starts quickly.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, SupportsIndex, Unpack

from ..base import StrPath, _native, fallback_byte, public, replacing, token_bytes, warn
from ..base.arguments import flag, items_of, one_of, thread_count, whole_number
from ..encoding.codec import ENGINES, Framing, codec_for, encode_at_random, graph_of, needs_of
from ..encoding.decoding import StreamDecoder
from ..graph import Graph
from ..models import CountSettings, Model, Settings, Vocabulary
from ..rules import Likelihood, Rank, Replay
from ..scripts.collection import Scripts
from ..scripts.protocol import Handler, Script
from ..storage.model_file import model_to_json, read_model
from ..text import Ban, Pretokenizer
from ..text.normalizers import chosen_normalizer
from ..text.specials import NO_SPECIALS, AllowedSpecial, reserved_tokens
from ..training.learner import Learner, MergeStats, Run, SourceStats
from ..training.options import MAX_TOKEN_BYTES, OnMerge, TrainingOptions

if TYPE_CHECKING:
    from ..corpus.corpus import Corpus
    from ..corpus.texts import Texts
    from ..display.explanation import Explanation
    from ..encoding.codec import Arrays, Codec
    from ..interop.protocol import WriteOptions
    from ..reading.reader import Reader


@public
class Tokenizer:
    """Trains merges on a graph of the text, and encodes by replaying them.

    Many threads may encode with one tokenizer. It can be copied, and every later release opens its pickle.

    Args:
        units: what a word is made of: "utf8", "utf8_characters", "utf8_clusters", "characters", or a function
            from a word to a graph.
        merge_size: the most neighbours that one merge joins.
        connected: whether words that have become one token may merge with each other.
        pretokenizer: a pattern's name, such as "gpt4o", "llama3" or "none", a compiled `regex` pattern, a Hugging
            Face `PreTokenizer`, or a list of those to apply in turn.
        scripts: "hebrew", "han", "hangul", "signwriting", or objects that follow the `Script` protocol.
        special_tokens: texts with ids of their own, which training never merges into or across.
        eos_token: the special token that ends a document. Shards and exports take it from the model. If it is not
            among `special_tokens`, it follows them.
        reserved: how many more special tokens to set aside, as <|reserved_0|> and so on, to rename later.
        split_digits: whether each digit stays a token of its own.
        normalizer: "nfc" to bring text to that form first. Decoding then gives that form.
        tie_break: "first" prefers the candidate that occurs first, "lowest_ids" the one with the smallest ids.
        engine: "native", or "reference" for the plain Python definition.

    Examples:
        >>> tokenizer = Tokenizer(special_tokens=["<|end|>"])
        >>> merges = tokenizer.train(["שלום עולם", "שלום לכם"], vocab_size=264)
        >>> tokenizer.tokenize("שלום")
        ['שלום']
        >>> tokenizer.decode(tokenizer.encode("Any text at all, 任何文字"))
        'Any text at all, 任何文字'
    """

    _last_codec: Codec | None = None

    def __init__(
        self,
        units: str | Handler = "utf8_characters",
        merge_size: int = 2,
        connected: bool = False,
        pretokenizer: object = "gpt4o",
        *,
        scripts: Iterable[str | Script] = (),
        special_tokens: Iterable[str] = (),
        eos_token: str | None = None,
        reserved: int = 0,
        split_digits: bool = False,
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
        if flag("split_digits", split_digits):
            settings = settings.with_digits_split()
        reserved = whole_number("reserved", reserved, 0, _native.MAX_VOCABULARY)
        model = Model(settings, Vocabulary(), Replay()).with_special_tokens(special_tokens)
        if eos_token is not None:
            model = model.with_eos_token(eos_token)
        model = model.with_special_tokens(reserved_tokens(reserved)).with_tokens(settings.scripts.parts)
        self.learner = Learner(model)
        self.engine = one_of("engine", engine, ENGINES)

    def __repr__(self) -> str:
        model = self.model
        return f"<{type(self).__name__}: {model.variant}, {model.settings.units_name} units, {self.vocab_size} tokens>"

    @property
    def scripts(self) -> tuple[Script, ...]:
        """The scripts, in the order in which they are asked."""
        return tuple(self.model.settings.scripts)

    @property
    def vocab_size(self) -> int:
        """How many ids there are, the bytes and special tokens included."""
        return len(self.model.vocabulary)

    def get_vocab(self) -> dict[str, int]:
        """Map token strings to ids. Where a special token reads like an ordinary one, it wins."""
        vocabulary = self.model.vocabulary
        ids = [*vocabulary.ids.values(), *vocabulary.fallback_ids.values(), *vocabulary.specials.ids.values()]
        return {vocabulary.names_for_users[token_id]: token_id for token_id in ids}

    def token_to_id(self, token: str) -> int | None:
        """Return the id of a token string, or None if the vocabulary lacks it."""
        _native.to_utf8(token, "token")
        try:
            value = token_bytes(token)
        except ValueError:
            return None
        vocabulary = self.model.vocabulary
        text = value.decode(errors="surrogateescape")
        fallback_id = vocabulary.fallback_ids.get(fallback_byte(token) or b"")
        return vocabulary.specials.ids.get(text, vocabulary.ids.get(value, fallback_id))

    def id_to_token(self, id: int) -> str:
        """Return an id's token string."""
        vocabulary = self.model.vocabulary
        return vocabulary.names_for_users[vocabulary.checked_id(id)]

    @property
    def special_tokens(self) -> dict[str, int]:
        """Each special token's text, with its id."""
        specials = self.model.vocabulary.specials
        return {text: token_id for text, token_id in specials.ids.items() if text not in specials.added}

    @property
    def eos_token(self) -> str | None:
        """The special token that ends a document, or None if the model names none."""
        return self.model.roles.eos_token

    @property
    def is_lossless(self) -> bool:
        """False for a model that has an unknown token or drops characters, such as XLM-R's, T5's and BERT's."""
        return self.model.is_lossless

    # Training.

    def train(
        self,
        texts: Texts | Corpus,
        num_merges: int | None = None,
        *,
        vocab_size: int | None = None,
        min_frequency: int | None = None,
        min_count: int = 1,
        max_token_bytes: int = MAX_TOKEN_BYTES,
        required: Iterable[str] = (),
        banned: Iterable[Any] = (),
        cover: str | Iterable[str] = (),
        character_coverage: float | None = None,
        keep_pattern: bool = False,
        progress: bool = False,
        on_merge: OnMerge | None = None,
        threads: int | None = None,
        client: Any = None,
    ) -> list[tuple[str, ...]]:
        """Learn merges until there are `num_merges` of them, or `vocab_size` ids, and return them all.

        Both sizes are totals, so a tokenizer that has merges goes on from them.

        Args:
            texts: documents, which are read once, a mapping from each to its count, a `Reader`, a `Corpus` or a
                `Mixture`.
            num_merges: how many merges to end with.
            vocab_size: how many ids to end with, the bytes and special tokens included.
            min_frequency: never merge what occurs less often. By default 2 with `vocab_size`, and 1 with `num_merges`.
            min_count: drop the words that occur less often before merging, to save memory.
            max_token_bytes: never make a longer token.
            required: texts that must be one token each. They take the place of the last merges.
            banned: regular expressions, or "email", "url" and "long_number". Nothing is learned from their matches.
            cover: Unicode scripts, or "all". Their common characters get a token each, whatever the texts hold.
            character_coverage: with `characters` units, the share of the text that the alphabet must spell.
            keep_pattern: leave an imported model's pattern alone. By default it is widened if it cuts at the marks of
                the texts, so that tokens can hold them.
            progress: show bars.
            on_merge: called after each learned merge, as `on_merge(step, total, token, nodes)`, with tokens as bytes.
                It may use the tokenizer, but not change it. If it raises, or you press Ctrl-C, the merges so far stay.
            threads: how many to use. By default, one for each core.
            client: a Dask client, whose workers count the files.

        Examples:
            >>> tokenizer = Tokenizer()
            >>> tokenizer.train(["low lower lowest"], num_merges=3)
            [('l', 'o'), ('lo', 'w'), (' ', 'low')]
            >>> merges = tokenizer.train(["low lower lowest"], num_merges=9, required=[" slow"])
            >>> tokenizer.tokenize("low slow")
            ['low', ' slow']
        """
        if isinstance(self.model.rule, Likelihood):
            from ..training.unigram import train
        else:
            from ..training.merging import train

        options = TrainingOptions(
            num_merges=num_merges,
            vocab_size=vocab_size,
            min_frequency=min_frequency,
            min_count=min_count,
            max_token_bytes=max_token_bytes,
            required=required,
            banned=banned,
            cover=cover,
            character_coverage=character_coverage,
            keep_pattern=keep_pattern,
            progress=progress,
            on_merge=on_merge,
            threads=threads,
            client=client,
        )
        train(self.learner, texts, options, self.engine)
        return self.get_merges()

    def train_with_parity(
        self,
        corpora: Mapping[str, Texts | Corpus],
        development: Mapping[str, Iterable[str]],
        num_merges: int | None = None,
        *,
        ordinary_merges: int = 0,
        **options: Any,
    ) -> list[tuple[str, ...]]:
        """Train with the options of `train`, but after `ordinary_merges`, give each merge to the worst-off language.

        `corpora` maps each language's name to its text. `development` maps the same names to translations of one
        text, line by line, by which the languages are compared. A `Reader` of such text files is read by lines.
        """
        from ..training.parity import train_with_parity

        checked = TrainingOptions(num_merges, **options)
        train_with_parity(self.learner, corpora, development, ordinary_merges, checked, self.engine)
        return self.get_merges()

    def count(
        self,
        texts: Texts | Corpus,
        *,
        banned: Iterable[Any] = (),
        progress: bool = False,
        threads: int | None = None,
        client: Any = None,
    ) -> Corpus:
        """Count `texts` once, to train on them many times. `banned` is as for `train`.

        With a Dask `client`, the texts must be a `Reader`, and its workers do the counting.

        Examples:
            >>> corpus = Tokenizer().count(["low lower lowest"])
            >>> Tokenizer().train(corpus, num_merges=2)
            [('l', 'o'), ('lo', 'w')]
        """
        from ..corpus.corpus import Corpus
        from ..corpus.texts import counts_of

        if threads is not None and client is not None:
            warn("`threads` has no effect with `client`, whose workers do the counting.")
        settings = CountSettings.of(self.model, Ban.of(banned), may_widen=True)
        return Corpus(counts_of(texts, settings, thread_count(threads), progress, client))

    def get_merges(self) -> list[tuple[str, ...]]:
        """Return the merges in order, each as a tuple of token strings."""
        return self.model.merge_strings()

    @property
    def stats(self) -> list[MergeStats]:
        """A dict for each merge that this tokenizer learned from text. A model file does not keep them.

        Its keys are `step`, `pair`, `frequency`, `total_tokens`, `compression` and `bytes_per_token`.
        """
        return list(self.learner.stats())

    @property
    def source_stats(self) -> list[SourceStats]:
        """After training on a `Mixture`, a dict for each source: `source`, `bytes`, `share` and `bytes_per_token`."""
        return list(self.learner.source_stats)

    # Encoding and decoding.

    def encode(
        self,
        text: str,
        *,
        allowed_special: AllowedSpecial = (),
        dropout: float = 0.0,
        alpha: float | None = None,
        seed: int | None = None,
    ) -> list[int]:
        """Return the text's ids. A special token's text is ordinary text unless `allowed_special` names it.

        `dropout` is the chance that each occurrence of a merge is skipped, or under the unigram rule, of a token.
        With `alpha`, a Unigram model draws a spelling, by its probability to that power. The same `seed` gives the
        same ids.

        Examples:
            >>> tokenizer = Tokenizer(special_tokens=["<s>"])
            >>> tokenizer.encode("<s>hi")
            [60, 115, 62, 104, 105]
            >>> tokenizer.encode("<s>hi", allowed_special="all")
            [256, 104, 105]
        """
        codec = self.codec
        specials = codec.model.vocabulary.specials
        found = specials.added if allowed_special == () else specials.to_find(allowed_special)  # Spares a call.
        if alpha is not None or dropout != 0:
            return encode_at_random(codec, text, found, dropout, alpha, seed)
        return codec.encode(text, found)

    def encode_batch(
        self, texts: Iterable[str], *, allowed_special: AllowedSpecial = (), threads: int | None = None
    ) -> list[list[int]]:
        """Return each text's ids, using every core unless `threads` says otherwise."""
        return self.codec.encode_batch(_tuple_of(texts), self._to_find(allowed_special), thread_count(threads))

    def encode_to_numpy(
        self, texts: Iterable[str], *, allowed_special: AllowedSpecial = (), threads: int | None = None
    ) -> Arrays:
        """Return `(ids, bounds)`, where document `i` is `ids[bounds[i]:bounds[i + 1]]`. This is the fastest way.

        Examples:
            >>> ids, bounds = Tokenizer().encode_to_numpy(["hi", "you"])
            >>> ids.tolist(), bounds.tolist()
            ([104, 105, 121, 111, 117], [0, 2, 5])
        """
        from ..reading.reader import Inputs

        codec = self.codec
        specials = self._to_find(allowed_special)
        if isinstance(texts, Inputs):
            return codec.encode_files(texts, needs_of(codec, specials), specials, thread_count(threads))
        return codec.encode_to_numpy(_tuple_of(texts), specials, thread_count(threads))

    def encode_to_shards(
        self,
        texts: Reader,
        folder: StrPath,
        *,
        chat: bool = False,
        chat_template: str | None = None,
        layout: str = "npy",
        start_of_text: str | None = None,
        end_of_text: str | bool | None = True,
        allowed_special: AllowedSpecial = (),
        shard_size: int | None = None,
        model_name: str | None = None,
        progress: bool = False,
        threads: int | None = None,
        client: Any = None,
        force: bool = False,
    ) -> dict[str, Any]:
        """Write shards of ids, and return their manifest. The same call goes on where a killed one stopped.

        Args:
            chat: take each record as a conversation, and store a mask of what the assistant says.
            chat_template: with `chat`, Jinja text to use in place of the model's own template.
            layout: the files that a trainer reads: "npy", "megatron", "datatrove" or "llmc".
            start_of_text: a special token to put before each document.
            end_of_text: one to put after each, or False for none. By default, it is the model's own end token.
            shard_size: about how many bytes of input make a shard. By default 64 MB for "npy", and otherwise 1 GB.
            force: replace a manifest.json and files named like shards that are not this job's. By default, refuse.
        """
        from ..shards.job import ShardJob

        if flag("chat", chat):
            from ..chats.encoder import with_chat_template

            if start_of_text is not None or isinstance(end_of_text, str) or allowed_special:
                problem = "With `chat=True`, the template alone puts special tokens in"
                raise ValueError(f"{problem}. Leave out `start_of_text`, `end_of_text` and `allowed_special`.")
            model, framing = with_chat_template(self.model, chat_template), None
        elif chat_template is not None:
            raise ValueError("`chat_template` is for conversations. Pass `chat=True` too.")
        else:
            model, framing = self.model, Framing.of(self.model, allowed_special, start_of_text, end_of_text)
        job = ShardJob(model, framing, Path(folder), layout, shard_size)
        return job.run(texts, model_name=model_name, progress=progress, threads=threads, client=client, force=force)

    def encode_with_offsets(
        self, text: str, *, allowed_special: AllowedSpecial = ()
    ) -> tuple[list[int], list[tuple[int, int]]]:
        """Return the ids, and for each the `(start, end)` of the characters that it touches.

        Examples:
            >>> Tokenizer().encode_with_offsets("né")
            ([110, 195, 169], [(0, 1), (1, 2), (1, 2)])
        """
        from ..encoding.offsets import offsets_of

        ids = self.encode(text, allowed_special=allowed_special)
        starts, ends = offsets_of([text], ids, self.model, self._to_find(allowed_special))
        return ids, list(zip(starts.tolist(), ends.tolist(), strict=True))

    def tokenize(self, text: str, *, allowed_special: AllowedSpecial = ()) -> list[str]:
        """Return the text's token strings.

        A token's string is its text, with a backslash doubled, and each byte that is not valid UTF-8 written in hex.
        """
        strings = self.model.vocabulary.names_for_users
        return [strings[token_id] for token_id in self.encode(text, allowed_special=allowed_special)]

    def _to_find(self, allowed_special: AllowedSpecial) -> frozenset[str]:
        return self.model.vocabulary.specials.to_find(allowed_special)

    def decode(
        self, ids: Iterable[SupportsIndex], *, skip_special_tokens: bool = False, errors: str = "replace"
    ) -> str:
        """Return the text. `errors` says what to do with bytes that are not UTF-8, as for `bytes.decode`.

        Examples:
            >>> Tokenizer().decode([110, 195, 169])
            'né'
        """
        listed = ids if type(ids) is list else _ids_of(ids)  # Spares a call.
        return self.codec.join(listed, skip_special_tokens).decode("utf-8", errors)

    def decode_bytes(self, ids: Iterable[SupportsIndex], *, skip_special_tokens: bool = False) -> bytes:
        """Return the text as bytes, which need not be valid UTF-8 if the ids end inside a character."""
        return self.codec.join(_ids_of(ids), skip_special_tokens)

    def stream_decoder(self, *, skip_special_tokens: bool = False) -> StreamDecoder:
        """Return a decoder with `step(id)` and `flush()`, which give text as soon as it is certain.

        Examples:
            >>> stream = Tokenizer().stream_decoder()
            >>> [stream.step(token_id) for token_id in (110, 195, 169)]
            ['n', '', 'é']
        """
        return StreamDecoder(self.model, skip_special_tokens)

    def explain(self, text: str, *, allowed_special: AllowedSpecial = ()) -> list[Explanation]:
        """Return a tree for each of the text's tokens, with the merges that made it. Print one to see it.

        Each has its `token`, its `id`, the `step` of its merge and that merge's `parts`, which are trees again.

        Examples:
            >>> tokenizer = Tokenizer()
            >>> merges = tokenizer.train(["low"], num_merges=2)
            >>> print(*tokenizer.explain("low"))
            "low"  merge 2
            ├─ "lo"  merge 1
            │  ├─ "l"
            │  └─ "o"
            └─ "w"
        """
        from ..display.explanation import Explainer

        return Explainer(self.codec).explain(text, self._to_find(allowed_special))

    def graph(self, text: str, num_merges: int | None = None) -> Graph:
        """Return the text's graph after the first `num_merges` merges, or after all."""
        return graph_of(self._normalized(text), self._model_after(num_merges))

    def draw(self, text: str, path: StrPath, num_merges: int | None = None) -> None:
        """Draw `graph(text, num_merges)` as .svg, .png or .dot, or the merges that lead to it as an animated .gif."""
        from ..display import drawing

        drawing.draw(self._normalized(text), self._model_after(num_merges), Path(path))

    def _normalized(self, text: str) -> str:
        _native.to_utf8(text)
        return "".join(stretch.text for stretch in self.model.stages(NO_SPECIALS).cut(text))

    def _model_after(self, num_merges: int | None) -> Model:
        from ..editing.shrinking import after_merges

        if num_merges is None:
            return self.model
        return after_merges(self.model, whole_number("num_merges", num_merges))

    # Editing.

    def register_script(self, name: str, handler: Handler) -> None:
        """Let `handler` give the graph of each cluster that begins in the Unicode script `name`, or None."""
        if not self.model.rule.takes_scripts:
            raise ValueError("An imported or a unigram model cannot take a script. Train one of your own.")
        scripts = self.model.settings.scripts.with_function(name, handler)
        self.model = self.model.with_settings(scripts=scripts)

    def add_special_tokens(self, tokens: Iterable[str]) -> None:
        """Give the next ids to those of these texts that are not special tokens yet."""
        self.model = self.model.with_special_tokens(tokens)

    def with_eos_token(self, token: str) -> Self:
        """Return a tokenizer in which `token` ends a document. It gets the next id, unless it is special already.

        Examples:
            >>> Tokenizer(special_tokens=["<s>", "</s>"]).with_eos_token("</s>").eos_token
            '</s>'
        """
        return self._derived(self.model.with_eos_token(token))

    def rename_special_tokens(self, names: Mapping[str, str]) -> None:
        """Give special tokens other texts. No id moves, and their roles and the chat template follow.

        Examples:
            >>> tokenizer = Tokenizer(reserved=2)
            >>> tokenizer.rename_special_tokens({"<|reserved_0|>": "<|tool|>"})
            >>> tokenizer.special_tokens
            {'<|tool|>': 256, '<|reserved_1|>': 257}
        """
        from ..editing.rename import renamed

        self.model = renamed(self.model, names)

    def add_tokens(self, texts: Iterable[str]) -> None:
        """Make each text one ordinary token wherever it stands as a word. A space in front is part of the text.

        No id moves. The steps towards a token take ids too, and the model exports as it did before.

        Examples:
            >>> tokenizer = Tokenizer()
            >>> tokenizer.add_tokens([" Tamil"])
            >>> tokenizer.tokenize("in Tamil")
            ['i', 'n', ' Tamil']
        """
        from ..training.required import checked_texts, with_required

        required = checked_texts(texts, self.model, MAX_TOKEN_BYTES)
        self.model = with_required(self.model, required, self.engine)

    def add_merges(self, merges: Iterable[Sequence[str]]) -> None:
        """Append merges, written as `get_merges` gives them. Warn of new tokens that encoding can never give.

        The warning names the first ten, and why: for example, the pretokenizer cuts the token, or earlier merges take
        its bytes another way. It cannot judge the graphs of your own functions and scripts, unusual patterns, or
        tokens of over 4,096 bytes. `add_tokens` finds the merges for you.
        """
        from ..editing.extending import with_written_merges
        from ..editing.unreachable import warning_about_merges

        old = self.model
        new = with_written_merges(old, merges)
        warning = warning_about_merges(old, new)
        self.model = new
        if warning:
            warn(warning)

    def truncated(self, vocab_size: int) -> Self:
        """Return a smaller tokenizer, with the earliest merges and every special, required and covered token."""
        from ..editing.shrinking import truncated

        return self._derived(truncated(self.model, vocab_size))

    def pruned(
        self, texts: Texts | Corpus, vocab_size: int, *, progress: bool = False, threads: int | None = None
    ) -> Self:
        """Return a smaller tokenizer without the tokens that `texts` use least. It still merges, and exports as before.

        Bytes, special, required and covered tokens, and whatever a kept token is made of, all stay.

        Examples:
            >>> tokenizer = Tokenizer()
            >>> merges = tokenizer.train(["cat", "dog"], num_merges=4)
            >>> tokenizer.pruned(["dog"], vocab_size=258).get_merges()
            [('d', 'o'), ('do', 'g')]
        """
        from ..editing.shrinking import pruned_for

        model = pruned_for(self.model, texts, vocab_size, self.engine, thread_count(threads), progress)
        return self.of(model, self.engine)

    def refined(
        self,
        texts: Texts | Corpus,
        vocab_size: int,
        *,
        rule: str | None = None,
        required: Iterable[str] = (),
        cover: str | Iterable[str] = (),
        progress: bool = False,
        threads: int | None = None,
    ) -> Self:
        """Return a tokenizer with the `vocab_size` of these tokens that encode `texts` best, by the fewest tokens.

        By default the `rule` is "unigram": the likeliest of the shortest spellings wins, and the result exports to
        tokenizer.json. A model with scripts gets "fewest". `required` and `cover` are as for `train`.

        Examples:
            >>> texts = ["lowest"] * 9
            >>> tokenizer = Tokenizer()
            >>> merges = tokenizer.train(texts, num_merges=5)
            >>> tokenizer.refined(texts, vocab_size=257).tokenize("lowest")
            ['lowest']
        """
        from ..editing.refine import refined

        options = TrainingOptions(
            vocab_size=vocab_size, required=required, cover=cover, progress=progress, threads=threads
        )
        model, stats = refined(self.model, texts, rule, options, self.engine)
        result = self.of(model, self.engine)
        result.learner.source_stats = stats
        return result

    def with_pretokenizer(self, pretokenizer: object) -> Self:
        """Return a tokenizer with the same ids and merges, which cuts words another way.

        For an imported model, it warns of the tokens that no longer encode to themselves. Past its transition,
        SuperBPE with `whole_words=False` becomes plain BPE under the new pretokenizer.
        """
        from ..editing.repatterning import report_of_stranded, stranded_ids, with_pretokenizer

        model = with_pretokenizer(self.model, Pretokenizer.of(pretokenizer))
        if isinstance(model.rule, Rank) and (stranded := stranded_ids(self.model, model)):
            warn(report_of_stranded(stranded, model))
        return self._derived(model)

    @property
    def parent_ids(self) -> list[int]:
        """After `truncated`, `pruned` or `refined`: for each id, the same token's id in the tokenizer before.

        Tokens that the parent lacked have the last ids, and no entry here.
        """
        return list(self.model.parent_ids)

    def spellings(self, old_vocab_size: int) -> dict[int, list[int]]:
        """Map each id from `old_vocab_size` on to the older ids that it was merged from. A special token has none."""
        from ..editing.extending import in_old_ids

        size = len(self.model.vocabulary)
        return in_old_ids(self.model, whole_number("old_vocab_size", old_vocab_size, 0, size))

    # Files, our own and those of other libraries.

    def save(self, path: StrPath) -> None:
        """Write the model as one JSON file. An earlier file stays as it was unless this succeeds.

        Examples:
            >>> Tokenizer(special_tokens=["<s>"]).save("model.json")
            >>> Tokenizer.load("model.json").special_tokens
            {'<s>': 256}
        """
        with replacing(path) as file:
            file.write(model_to_json(self.model))

    @classmethod
    def load(cls, path: StrPath, *, handlers: Mapping[str, Any] | None = None) -> Self:
        """Read a model file. `handlers` maps the name of each function or script of yours that it uses to it."""
        return cls.of(read_model(path, handlers or {}))

    @classmethod
    def from_pretrained(
        cls, source: StrPath, *, family: str | None = None, revision: str | None = None, subfolder: str | None = None
    ) -> Self:
        """Open any tokenizer that this package can run, keeping every id.

        Args:
            source: a model file of ours, a name on the hub, a folder, a tokenizer.json, a SentencePiece model, a
                tekken.json, a vocab.txt, a GGUF file or a rank file.
            family: whose rank file it is: "llama3", "llama4", "qwen2", or the name of one of tiktoken's encodings.
            revision: a branch, tag or commit on the hub.
            subfolder: where the tokenizer lies within the folder or the repository.
        """
        from ..interop.formats import read_source

        return cls.of(read_source(source, family=family, revision=revision, subfolder=subfolder))

    def export(self, path: StrPath, *, format: str | None = None, **options: Unpack[WriteOptions]) -> dict[str, Any]:
        """Write the model for another library with the very same ids, or raise ValueError if that cannot be.

        Args:
            path: NAME.json, NAME.tiktoken, NAME.gguf, NAME.model, or else a folder.
            format: "huggingface", "tiktoken", "gguf", "sentencepiece" or "transformers", whatever the name says.

        Keyword Args:
            bos_token: the special token that starts a text. NAME.json and NAME.tiktoken hold no such roles.
            eos_token: the one that ends a text. By default, the model's own.
            pad_token: the one that pads a batch.
            unk_token: the one that stands for unknown text, where a program wants one. No text gets its id.
            mask_token: for a folder, the one that hides a token from a masked model.
            model_max_length: for a folder, the most tokens that the model reads.
            chat_template: Jinja text.
            add_bos_token: whether the other library puts `bos_token` before each text. By default, as the model says.
            add_eos_token: whether it puts `eos_token` after each.
            add_prefix_space: for a folder, put a space before each text that has none, for token classification.
            weights: for GGUF, the folder of a transformers model, whose weights go into the file too.
            llama_cpp: with `weights`, the folder of llama.cpp's source, whose converter is run.
            force: replace a file of another kind, and delete the files of another tokenizer in a folder.

        Returns:
            The `format`, a `note` on loading it, and the `arguments` that the file cannot hold.

        Examples:
            >>> exported = Tokenizer(special_tokens=["<end>"]).export("ranks.tiktoken")
            >>> exported["format"], exported["arguments"]["special_tokens"]
            ('tiktoken', {'<end>': 256})
        """
        from ..interop.formats import export

        return export(self.model, Path(path), format, options)

    def save_pretrained(self, folder: StrPath, **options: Unpack[WriteOptions]) -> None:
        """Write a folder for `AutoTokenizer`: standard files where they are exact, and otherwise our own class.

        It takes the options of `export`.
        """
        self.export(folder, format="transformers", **options)

    def save_gguf(self, path: StrPath, **options: Unpack[WriteOptions]) -> None:
        """Write a GGUF file for llama.cpp, or raise ValueError if that would give other ids.

        It takes the options of `export`. With `weights` and `llama_cpp`, the file is a whole model.
        """
        self.export(path, format="gguf", **options)

    def export_obstacles(self) -> dict[str, str | None]:
        """Say where the model runs: for each format of a single file, why it does not export, or None."""
        from ..interop.formats import obstacles_of

        return obstacles_of(self.model)

    @classmethod
    def from_huggingface(cls, name_or_path: StrPath) -> Self:
        """Import a BPE tokenizer from the hub, a folder or a tokenizer.json, as `from_pretrained` does."""
        return cls.from_pretrained(name_or_path)

    @classmethod
    def from_tiktoken(
        cls, path: StrPath, *, pretokenizer: object, special_tokens: Mapping[str, int] | None = None
    ) -> Self:
        """Import a rank file. It holds neither its pattern nor its special tokens with their ids, so pass those."""
        from ..interop.rank_file import read_with_pattern

        return cls.of(read_with_pattern(path, pretokenizer, special_tokens))

    def to_huggingface(self) -> Any:
        """Return a `tokenizers.Tokenizer` that gives the same ids, or raise ValueError if none can."""
        from ..interop.formats import in_library

        return in_library(self.model, "huggingface")

    def to_tiktoken(self) -> Any:
        """Return a `tiktoken.Encoding` that gives the same ids, or raise ValueError if none can."""
        from ..interop.formats import in_library

        return in_library(self.model, "tiktoken")

    # What the other rooms build on. None of it is promised to users.

    @classmethod
    def of(cls, model: Model, engine: str = "native", history: Iterable[Run] = ()) -> Self:
        """Return a tokenizer that holds the model."""
        tokenizer = cls.__new__(cls)
        tokenizer.learner = Learner(model, history)
        tokenizer.engine = engine
        return tokenizer

    @property
    def model(self) -> Model:
        """The settings, the vocabulary and the rule, as one immutable value."""
        return self.learner.model

    @model.setter
    def model(self, model: Model) -> None:
        self.learner.model = model

    @property
    def codec(self) -> Codec:
        """The encoder and decoder for the model as it now is."""
        model = self.learner.model
        codec = self._last_codec
        if codec is None or codec.model is not model:
            codec = codec_for(model, self.engine)
            self._last_codec = codec
        return codec

    def _derived(self, model: Model) -> Self:
        """Return a tokenizer for a model whose merges are the first of this one's."""
        return self.of(model, self.engine, self.learner.history)

    def __getstate__(self) -> dict[str, Any]:
        from .pickles import state_of

        return state_of(self.learner, self.engine)

    def __setstate__(self, state: Any) -> None:
        from .pickles import from_state

        self.learner, self.engine = from_state(state)

    def __copy__(self) -> Self:
        return self._derived(self.model)


def _ids_of(ids: Iterable[SupportsIndex]) -> list[SupportsIndex]:
    if isinstance(ids, list):
        return ids
    if hasattr(ids, "tolist"):
        ids = ids.tolist()
    return list(items_of("ids", ids))


def _tuple_of(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(texts if isinstance(texts, list) else items_of("texts", texts))
