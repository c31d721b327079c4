"""A tokenizer's methods that change its tokens without training, or make another tokenizer of it."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Self

from ..base.arguments import thread_count, whole_number
from ..rules import Rank
from ..scripts.protocol import Handler
from ..text.splitters import Pretokenizer
from ..training.learner import Learner
from ..training.options import MAX_TOKEN_BYTES
from .holder import Holder

if TYPE_CHECKING:
    from ..corpus.countable import Countable


class EditingMethods(Holder):
    def register_script(self, name: str, handler: Handler) -> None:
        """Let `handler` give the graph of each cluster that begins in the Unicode script `name`, or None."""
        if not self._model.rule.takes_scripts:
            raise ValueError("An imported or a unigram model cannot take a script. Train one of your own.")
        scripts = self._model.settings.scripts.with_function(name, handler)
        self._learner.model = self._model.with_settings(scripts=scripts)

    def add_special_tokens(self, tokens: Iterable[str]) -> None:
        """Give the next ids to those of these texts that are not special tokens yet."""
        self._learner.model = self._model.with_special_tokens(tokens)

    def with_eos_token(self, token: str) -> Self:
        """Return a tokenizer in which `token` ends a document. It gets the next id, unless it is special already.

        Examples:
            >>> Tokenizer(special_tokens=["<s>", "</s>"]).with_eos_token("</s>").eos_token
            '</s>'
        """
        return self._derived(self._model.with_eos_token(token))

    def rename_special_tokens(self, names: Mapping[str, str]) -> None:
        """Give special tokens other texts. No id moves, and their roles and the chat template follow.

        Examples:
            >>> tokenizer = Tokenizer(reserved=2)
            >>> tokenizer.rename_special_tokens({"<|reserved_0|>": "<|tool|>"})
            >>> tokenizer.special_tokens
            {'<|tool|>': 256, '<|reserved_1|>': 257}
        """
        from ..editing.rename import renamed

        self._learner.model = renamed(self._model, names)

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

        required = checked_texts(texts, self._model, MAX_TOKEN_BYTES)
        self._learner.model = with_required(self._model, required, self._engine)

    def add_merges(self, merges: Iterable[Sequence[str]]) -> None:
        """Append merges, written as `get_merges` gives them. Warn of new tokens that encoding can never give.

        The warning names the first ten, and why: for example, the pretokenizer cuts the token, or earlier merges take
        its bytes another way. It cannot judge the graphs of your own functions and scripts, unusual patterns, or
        tokens of over 4,096 bytes. `add_tokens` finds the merges for you.
        """
        from ..editing.extend import with_written_merges
        from ..editing.unreachable import warning_about_merges

        old = self._model
        new = with_written_merges(old, merges)
        warning = warning_about_merges(old, new)
        self._learner.model = new
        if warning:
            warnings.warn(warning, stacklevel=2)

    def truncated(self, vocab_size: int) -> Self:
        """Return a smaller tokenizer, with the earliest merges and every special, required and covered token."""
        from ..editing.shrinking import truncated

        return self._derived(truncated(self._model, vocab_size))

    def pruned(self, texts: Countable, vocab_size: int, *, progress: bool = False, threads: int | None = None) -> Self:
        """Return a smaller tokenizer without the tokens that `texts` use least. It still merges, and exports as before.

        Bytes, special, required and covered tokens, and whatever a kept token is made of, all stay.

        Examples:
            >>> tokenizer = Tokenizer()
            >>> merges = tokenizer.train(["cat", "dog"], num_merges=4)
            >>> tokenizer.pruned(["dog"], vocab_size=258).get_merges()
            [('d', 'o'), ('do', 'g')]
        """
        from ..editing.shrinking import check_prunable, pruned

        threads = thread_count(threads)
        check_prunable(self._model, vocab_size)
        counts = self._counts(texts, threads, progress)
        model = pruned(self._model, [counts], vocab_size, self._engine, threads)
        return self._of(Learner(model), self._engine)

    def refined(
        self,
        texts: Countable,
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
        from ..corpus.uses import source_stats
        from ..editing.refine import as_pool, check_size, refined, rule_for
        from ..text.unicode_scripts import characters_to_cover
        from ..training.required import checked_texts, with_whole_tokens

        threads = thread_count(threads)
        rule = rule_for(self._model, rule)
        pool = as_pool(self._model, rule)
        required = checked_texts(required, pool, MAX_TOKEN_BYTES)
        pool = with_whole_tokens(pool, required, characters_to_cover(cover))
        check_size(pool, vocab_size)
        counts = self._counts(texts, threads, progress)
        result = self._derived(refined(pool, counts, vocab_size, rule, self._engine, threads, progress))
        result._source_stats = source_stats(result._model, counts.ingredients, self._engine, threads)
        return result

    def with_pretokenizer(self, pretokenizer: object) -> Self:
        """Return a tokenizer with the same ids and merges, which cuts words another way.

        For an imported model, it warns of the tokens that no longer encode to themselves. Past its transition,
        SuperBPE with `whole_words=False` becomes plain BPE under the new pretokenizer.
        """
        from ..editing.repatterning import report_of_stranded, stranded_ids, with_pretokenizer

        model = with_pretokenizer(self._model, Pretokenizer.of(pretokenizer))
        if isinstance(model.rule, Rank) and (stranded := stranded_ids(self._model, model)):
            warnings.warn(report_of_stranded(stranded, model), stacklevel=2)
        return self._derived(model)

    @property
    def parent_ids(self) -> list[int]:
        """After `truncated`, `pruned` or `refined`: for each id, the same token's id in the tokenizer before.

        Tokens that the parent lacked have the last ids, and no entry here.
        """
        return list(self._model.parent_ids)

    def spellings(self, old_vocab_size: int) -> dict[int, list[int]]:
        """Map each id from `old_vocab_size` on to the older ids that it was merged from. A special token has none."""
        from ..editing.extend import in_old_ids

        size = len(self._model.vocabulary)
        return in_old_ids(self._model, whole_number("old_vocab_size", old_vocab_size, 0, size))
