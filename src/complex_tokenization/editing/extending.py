"""Giving a model more tokens: merges that are written by hand, or those of a new language. No old token moves."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..base import _native
from ..base.arguments import items_of
from ..base.errors import warn
from ..base.token_strings import token_bytes, token_string
from ..corpus.corpus import Counts, token_frequencies
from ..encoding.codec import NativeCodec
from ..graph import Merge
from ..model.model import Model
from ..model.vocabulary import BYTES, Kind
from ..rules.rank import Rank
from ..text.specials import NO_SPECIALS
from ..text.splitters import Pretokenizer
from ..text.unicode_scripts import COMMON, OTHER, script_of, written_in
from ..training.data import CountedText
from ..training.learner import Learner
from ..training.merging import is_mark_or_joiner, learn
from ..training.options import TrainingOptions
from .shrinking import keeping, pruned

_LEAST_SHARE = 0.03  # Of the tokens that could be saved, for a script to be the language's.
_LEAST_SHARE_OF_EITHER = 0.2  # Likewise for Latin, and for all the others together.
_LETTERS_OF_A_GOOD_TOKEN = 3  # Open models give English about four.


@dataclass(frozen=True)
class Extension:
    model: Model
    pieces: dict[int, list[int]]  # For each new token's id, the original model's ids for its text.
    uses: NDArray[np.float64]  # Of each id, in the new text.


@dataclass
class _Cost:
    letters: int = 0
    tokens: float = 0
    spare: float = 0  # The tokens beyond one a word, which new ones could save.


def as_ranked(model: Model) -> Model:
    """A model of ours goes on as an imported one does, so that the same guarantees hold."""
    if isinstance(model.rule, Rank):
        return model
    model.merging_rule("adapting")
    try:
        merges, _ = model.ranked_pairs
    except ValueError as error:
        remedy = "`ctok train` and `Tokenizer.train` go on from any model with merges."
        raise ValueError(f"Only plain BPE can be adapted, and this is not: {error}. {remedy}") from None
    units = "characters" if model.settings.units == "characters" else "utf8"
    model = model.with_settings(units=units, merge_size=2, pretokenizer=model.phase.pretokenizer, second_phase=None)
    return replace(model, rule=Rank(tuple(merges)))


def scripts_of_text(model: Model, counts: Counts, threads: int) -> list[str]:
    """Return the scripts on which the model spends its tokens, the dearest first.

    Most corpora hold English, which the model serves already. So beside other scripts, Latin counts only if it is dear.
    """
    costs = _costs_of_scripts(model, counts, threads)
    can_save = any(cost.spare for cost in costs.values())
    shares = {script: cost.spare if can_save else cost.tokens for script, cost in costs.items()}
    total = sum(shares.values())
    latin = shares.get("Latin", 0)
    if total - latin < _LEAST_SHARE_OF_EITHER * total:
        return ["Latin"]
    is_latin_served = costs["Latin"].letters >= _LETTERS_OF_A_GOOD_TOKEN * costs["Latin"].tokens
    if is_latin_served or latin < _LEAST_SHARE_OF_EITHER * total:
        shares.pop("Latin", None)
    chosen = [script for script, share in shares.items() if share >= _LEAST_SHARE * total]
    return sorted(chosen, key=lambda script: (-shares[script], script))


def _costs_of_scripts(model: Model, counts: Counts, threads: int) -> defaultdict[str, _Cost]:
    """A word's letters share its cost."""
    words = counts.words(model.phase.pretokenizer).words()
    if model.settings.units != "characters":
        model = model.with_bytes(bytes(model.vocabulary.lacking_bytes))
    codec = NativeCodec(model.with_settings(pretokenizer=Pretokenizer.of("none"), normalizer=None))
    _, bounds = codec.encode_to_numpy(tuple(word for word, _ in words), NO_SPECIALS, threads)
    costs: defaultdict[str, _Cost] = defaultdict(_Cost)
    for (word, count), length in zip(words, np.diff(bounds).tolist(), strict=True):
        scripts = [script for script in map(script_of, word) if script != COMMON]
        for script in set(scripts):
            letters = count * scripts.count(script)
            costs[script].letters += letters
            costs[script].tokens += letters * length / len(scripts)
            costs[script].spare += letters * (length - 1) / len(scripts)
    return costs


def _characters_of(scripts: list[str], words: _native.WordCounts) -> frozenset[str]:
    """With the letters go their marks and joiners, and modifiers such as Uzbek's turned comma, which have no script."""
    own = written_in(scripts, words.pieces(clusters=False))
    if not own:
        return frozenset()
    attached = [cluster for cluster in words.pieces(clusters=True) if cluster[0] in own or _is_attached(cluster[0])]
    return frozenset(own.union(*attached))


def _is_attached(character: str) -> bool:
    return script_of(character) == COMMON and (is_mark_or_joiner(character) or unicodedata.category(character) == "Lm")


def extended(
    model: Model, counts: Counts, add: int, scripts: list[str] | None, threads: int, progress: bool
) -> Extension:
    """Each new token holds a character of one of the scripts, if there are any."""
    words = counts.words(model.phase.pretokenizer)
    characters = words.pieces(clusters=False)
    new_characters = None if scripts is None else _characters_of(scripts, words)
    if characters and scripts is not None and not new_characters:
        lacking = f"character of {' or '.join(scripts)}" if scripts else "letters"
        own = next((script for script in scripts_of_text(model, counts, threads) if script != OTHER), "all")
        raise ValueError(f"The text has no {lacking}. To learn from what it has, pass `scripts={own!r}`.")
    old_size = len(model.vocabulary)
    if model.settings.units != "characters":  # Without these, the text could not be encoded at all.
        model = model.with_bytes("".join(characters).encode())
    learner = Learner(model)
    options = TrainingOptions(vocab_size=old_size + add, keep_pattern=True, progress=progress, threads=threads)
    learn(learner, CountedText(counts, "native", new_characters), options)
    model = learner.model
    added = len(model.vocabulary) - old_size
    if added < add:
        message = f"The text gives only {added:,} new tokens that occur twice or more, not {add:,}. Give it more text."
        if not added:
            raise ValueError(message)
        warn(message)
    return Extension(model, in_old_ids(model, old_size), token_frequencies(model, counts, "native", threads))


def with_unused_ids(model: Model, size: int) -> Model:
    """Keep the ids under `size` from new tokens."""
    vocabulary = model.vocabulary
    unused = dict.fromkeys(range(len(vocabulary), size), Kind.UNUSED)
    vocabulary = replace(vocabulary.appended([b""] * len(unused)), kinds={**vocabulary.kinds, **unused})
    return replace(model, vocabulary=vocabulary)


def at_old_size(extension: Extension, corpora: list[Counts], protected: Collection[int], threads: int) -> Extension:
    """Prune as many old tokens as there are new ones, and give the new ones their ids."""
    old_size = len(extension.model.vocabulary) - len(extension.pieces)
    smaller = pruned(extension.model, corpora, old_size, "native", threads, {*protected, *extension.pieces})
    places = {extended_id: place for place, extended_id in enumerate(smaller.parent_ids)}
    new_ids = iter(extension.pieces)
    order = [token_id if token_id in places else next(new_ids) for token_id in range(old_size)]
    model = keeping(smaller, map(places.__getitem__, order))
    pieces = {token_id: extension.pieces[each] for token_id, each in enumerate(order) if each in extension.pieces}
    return Extension(replace(model, parent_ids=()), pieces, extension.uses[order])


def with_written_merges(model: Model, merges: Iterable[Sequence[str]]) -> Model:
    """Append merges that are given as token strings."""
    longest = model.merging_rule("add_merges").longest_merge
    parsed = [_parsed(merge) for merge in items_of("merges", merges)]
    if longest is not None and any(len(merge) > longest for merge in parsed):
        raise ValueError("An imported model merges pairs only. Join a longer tuple two tokens at a time.")
    if model.settings.units == "characters" and not model.trained:
        model = model.with_alphabet(_unknown_characters(model, parsed))
    ids = dict(model.vocabulary.ids)
    late_marks = model.settings.scripts.late_marks
    id_merges = []
    new_tokens: list[bytes] = []
    for merge in parsed:
        for token in merge:
            if token not in ids:
                problem = f"uses {token_string(token)!r}, which is not a token yet"
                raise ValueError(f"The merge {tuple(map(token_string, merge))} {problem}. {_how_to_get(token)}")
        id_merges.append(tuple(ids[token] for token in merge))
        made = b"".join(merge)
        if late_marks and late_marks.joins_a_unit_to_text(made):
            problem = "joins late marks to text, and they merge only among themselves"
            raise ValueError(f"The merge {tuple(map(token_string, merge))} {problem}. Leave it out.")
        if made not in ids:
            ids[made] = len(model.vocabulary) + len(new_tokens)
            new_tokens.append(made)
    return model.with_merges(id_merges, new_tokens)


def in_old_ids(model: Model, first_new: int) -> dict[int, list[int]]:
    """Map each id from `first_new` on to the older ids that it was merged from."""
    vocabulary = model.vocabulary
    found: dict[int, list[int]] = {}
    for token_id in model.alphabet if vocabulary.fallback_ids else ():
        if token_id >= first_new:  # A new character was written in fallback tokens before.
            old_ids = (vocabulary.fallback_ids.get(BYTES[byte]) for byte in vocabulary.tokens[token_id])
            found[token_id] = [old for old in old_ids if old is not None and old < first_new]
    for merge in model.merges:
        made = model.id_of(merge)
        if made >= first_new and made not in found:
            expanded = [old for token_id in merge for old in found.get(token_id, [token_id])]
            found[made] = [old for old in expanded if old < first_new]
    return {new: found.get(new, []) for new in range(first_new, len(model.vocabulary))}


def _parsed(merge: Sequence[str]) -> Merge:
    strings = tuple(items_of("Each merge", merge))
    for string in strings:
        _native.to_utf8(string, "Each token of a merge")
    if len(strings) < 2:
        raise ValueError(f"A merge joins two or more tokens, but {strings} has {len(strings)}.")
    return tuple(map(token_bytes, strings))


def _unknown_characters(model: Model, merges: list[Merge]) -> list[str]:
    used = {token for merge in merges for token in merge}
    made = {b"".join(merge) for merge in merges}
    unknown = used - made - model.vocabulary.ids.keys()
    texts = [token.decode("utf-8", "backslashreplace") for token in unknown]
    return [text for text in texts if len(text) == 1]


def _how_to_get(token: bytes) -> str:
    if not token:
        return "Leave it out."
    if len(token) == 1:
        return "Train the model further on text that has this byte."
    return "Add the merge that makes it first."
