"""A tokenizer's methods for counting and training."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from ..base.arguments import flag, thread_count
from ..text.bans import Ban
from ..training.history import MergeStats
from ..training.options import MAX_TOKEN_BYTES, OnMerge, TrainingOptions
from .holder import Holder

if TYPE_CHECKING:
    from ..corpus.corpus import Corpus
    from ..corpus.countable import Countable
    from ..corpus.counting import Ingredient
    from ..corpus.uses import SourceStats
    from ..training.data import CountedText


class TrainingMethods(Holder):
    def train(
        self,
        texts: Countable,
        num_merges: int | None = None,
        *,
        vocab_size: int | None = None,
        min_frequency: int | None = None,
        max_token_bytes: int = MAX_TOKEN_BYTES,
        required: Iterable[str] = (),
        banned: Iterable[Any] = (),
        cover: str | Iterable[str] = (),
        character_coverage: float | None = None,
        keep_pattern: bool = False,
        progress: bool = False,
        on_merge: OnMerge | None = None,
        threads: int | None = None,
    ) -> list[tuple[str, ...]]:
        """Learn merges until there are `num_merges` of them, or `vocab_size` ids, and return them all.

        Both sizes are totals, so a tokenizer that has merges goes on from them.

        Args:
            texts: documents, which are read once, a mapping from each to its count, a `Reader`, a `Corpus` or a
                `Mixture`.
            num_merges: how many merges to end with.
            vocab_size: how many ids to end with, the bytes and special tokens included.
            min_frequency: never merge what occurs less often. By default 2 with `vocab_size`, and 1 with `num_merges`.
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

        Examples:
            >>> tokenizer = Tokenizer()
            >>> tokenizer.train(["low lower lowest"], num_merges=3)
            [('l', 'o'), ('lo', 'w'), (' ', 'low')]
            >>> merges = tokenizer.train(["low lower lowest"], num_merges=9, required=[" slow"])
            >>> tokenizer.tokenize("low slow")
            ['low', ' slow']
        """
        from ..corpus.uses import source_stats

        options = TrainingOptions(num_merges, vocab_size, min_frequency, max_token_bytes, progress, on_merge)
        options = self._steered(options, required, cover, character_coverage)
        options = replace(options, keep_pattern=flag("keep_pattern", keep_pattern))
        threads = thread_count(threads)
        ban = Ban.of(banned)
        ingredients: list[Ingredient] = []

        def read() -> CountedText:
            data = self._counted(texts, options, threads, ban)
            ingredients.extend(data.counts.ingredients)
            return data

        self._learner.train(read, options, self._engine)
        self._source_stats = source_stats(self._model, ingredients, self._engine, threads)
        return self.get_merges()

    def train_with_parity(
        self,
        corpora: Mapping[str, Countable],
        development: Mapping[str, Iterable[str]],
        num_merges: int | None = None,
        *,
        vocab_size: int | None = None,
        ordinary_merges: int = 0,
        min_frequency: int | None = None,
        max_token_bytes: int = MAX_TOKEN_BYTES,
        required: Iterable[str] = (),
        banned: Iterable[Any] = (),
        cover: str | Iterable[str] = (),
        character_coverage: float | None = None,
        keep_pattern: bool = False,
        progress: bool = False,
        on_merge: OnMerge | None = None,
        threads: int | None = None,
    ) -> list[tuple[str, ...]]:
        """Train as `train` does, but after `ordinary_merges`, give each merge to the language that is worst off.

        `corpora` maps each language's name to its text. `development` maps the same names to translations of one
        text, line by line, by which the languages are compared. A `Reader` of such text files is read by lines.
        """
        from ..training.parity import Languages

        options = TrainingOptions(num_merges, vocab_size, min_frequency, max_token_bytes, progress, on_merge)
        options = self._steered(options, required, cover, character_coverage)
        options = replace(options, keep_pattern=flag("keep_pattern", keep_pattern))
        count = partial(self._counted, options=options, threads=thread_count(threads), ban=Ban.of(banned))
        read = partial(Languages.read, corpora, development, ordinary_merges, count)
        self._learner.train(read, options, self._engine)
        self._source_stats = []
        return self.get_merges()

    def count(
        self,
        texts: Countable,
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
        from ..corpus.dask_jobs import count_with_dask
        from ..model.count_settings import CountSettings

        ban = Ban.of(banned)
        if client is None:
            return Corpus(self._counts(texts, thread_count(threads), progress, ban, may_widen=True))
        if threads is not None:
            warnings.warn("threads has no effect with a client, whose workers do the counting.", stacklevel=2)
        settings = CountSettings.of(self._model, ban, may_widen=True)
        return Corpus(count_with_dask(client, self._files_of(texts), settings, progress))

    def get_merges(self) -> list[tuple[str, ...]]:
        """Return the merges in order, each as a tuple of token strings."""
        return self._model.merge_strings()

    @property
    def stats(self) -> list[MergeStats]:
        """A dict for each merge that this tokenizer learned from text. A model file does not keep them.

        Its keys are `step`, `pair`, `frequency`, `total_tokens`, `compression` and `bytes_per_token`.
        """
        return self._learner.stats()

    @property
    def source_stats(self) -> list[SourceStats]:
        """After training on a `Mixture`, a dict for each source: `source`, `bytes`, `share` and `bytes_per_token`."""
        return list(self._source_stats)

    def _counted(self, texts: Countable, options: TrainingOptions, threads: int, ban: Ban | None) -> CountedText:
        from ..training.data import CountedText

        counts = self._counts(texts, threads, options.progress, ban, may_widen=not options.keep_pattern)
        return CountedText(counts, self._engine)

    def _steered(
        self, options: TrainingOptions, required: Iterable[str], cover: str | Iterable[str], coverage: float | None
    ) -> TrainingOptions:
        from ..text.unicode_scripts import characters_to_cover
        from ..training.required import checked_texts

        texts = checked_texts(required, self._model, options.max_token_bytes)
        return replace(options, required=texts, covered=characters_to_cover(cover), character_coverage=coverage)
