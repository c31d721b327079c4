"""Giving a model more tokens: merges that are written by hand, or those of a new language. No old token moves."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from math import fsum

import numpy as np
from numpy.typing import NDArray

from ..base import _native, items_of, token_bytes, token_string, warn
from ..corpus.corpus import Counts, token_frequencies
from ..encoding.codec import NativeCodec
from ..graph import Merge
from ..models import BYTES, IdMerge, Kind, Model, Roles
from ..rules import Likelihood, Rank, WordPiece
from ..rules.likelihood import SCORE_STEP
from ..text import COMMON, NO_SPECIALS, OTHER, Pretokenizer, characters_to_cover, script_of, written_in
from ..training.data import CountedText
from ..training.learner import Learner
from ..training.merging import is_mark_or_joiner, learn
from ..training.options import Steps, TrainingOptions
from ..training.required import ids_of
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


def as_extensible(model: Model) -> Model:
    """A model of ours goes on as an imported one does, so that the same guarantees hold."""
    if isinstance(model.rule, Rank | Likelihood | WordPiece):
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
    total = fsum(shares.values())  # Their order comes from sets, and must not matter.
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
    ids, bounds = codec.encode_to_numpy(tuple(word for word, _ in words), NO_SPECIALS, threads)
    has_unknown = np.diff(np.append(0, np.cumsum(ids == model.vocabulary.unknown_id))[bounds]) > 0
    # A word that is lost counts as if it were written in bytes.
    lengths = np.where(has_unknown, [len(word.encode()) for word, _ in words], np.diff(bounds))
    costs: defaultdict[str, _Cost] = defaultdict(_Cost)
    for (word, count), length in zip(words, lengths.tolist(), strict=True):
        scripts = [script for script in map(script_of, word) if script != COMMON]
        for script in set(scripts):
            letters = count * scripts.count(script)
            costs[script].letters += letters
            costs[script].tokens += letters * length / len(scripts)
            costs[script].spare += letters * (length - 1) / len(scripts)
    return costs


def _characters_of(scripts: list[str], words: _native.WordCounts) -> frozenset[str]:
    """With the letters go their marks and joiners, and modifiers such as Uzbek's turned comma, which have no script."""
    characters = words.pieces(clusters=False)
    own = written_in(scripts, characters)
    if not own:
        return frozenset()
    common = (each for each in characters if script_of(each) == COMMON)
    firsts = own.union(each for each in common if is_mark_or_joiner(each) or unicodedata.category(each) == "Lm")
    attached = [cluster for cluster in words.pieces(clusters=True) if cluster[0] in firsts]
    return frozenset(own.union(*attached))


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
    options = TrainingOptions(vocab_size=old_size + add, keep_pattern=True, progress=progress, threads=threads)
    text = CountedText(counts, "native", new_characters)
    if isinstance(model.rule, Rank) and model.vocabulary.unknown_id is None:
        if model.settings.units != "characters":  # Without these, the text could not be encoded at all.
            model = model.with_bytes("".join(characters).encode())
        learner = Learner(model)
        learn(learner, text, options)
        model = learner.model
        pieces = in_old_ids(model, old_size)
    else:
        old = model
        model = _with_subwords(_with_characters(model, text, scripts or [], options), text, options)
        pieces = _spelled_in(old, model)
    added = len(model.vocabulary) - old_size
    if added < add:
        message = f"The text gives only {added:,} new tokens that occur twice or more, not {add:,}. Give it more text."
        if not added:
            raise ValueError(message)
        warn(message)
    return Extension(model, pieces, token_frequencies(model, counts, "native", threads))


def _with_characters(model: Model, text: CountedText, scripts: list[str], options: TrainingOptions) -> Model:
    """Add those that would be unknown: the text's own, and then those that are common in its scripts."""
    occurrences = text.characters(model.phase)
    if model.vocabulary.unknown_id is None:
        occurrences = {each: count for each, count in occurrences.items() if count >= options.fewest_occurrences}
    common = characters_to_cover(script for script in scripts if script not in (OTHER, "Han", "Hangul"))
    normalizer = model.settings.normalizer
    common = "".join(sorted(written_in(scripts, normalizer.apply(" ".join(common)) if normalizer else common)))
    own = sorted(occurrences, key=lambda each: (-occurrences[each], each))
    forms = ("", " ") if isinstance(model.rule, WordPiece) else ("",)

    def lacking(characters: Iterable[str]) -> list[bytes]:
        tokens = ((form + each).encode() for each in characters if not each.isspace() for form in forms)
        return [token for token in dict.fromkeys(tokens) if token not in model.vocabulary.ids]

    room = options.steps_left_for(model)
    if len(lacking(own)) > room:
        warn(f"The text's characters alone need {len(lacking(own)):,} tokens, so the rarest stay out. Raise `add`.")
    tokens = lacking([*own, *common])[: max(min(len(lacking(own)), room), room // 2)]
    model = model.with_tokens(tokens)
    leaves = [model.vocabulary.ids[token] for token in tokens if len(token) > 1 and not token.startswith(b" ")]
    return model if isinstance(model.rule, WordPiece) else replace(model, alphabet=(*model.alphabet, *leaves))


def _with_subwords(model: Model, text: CountedText, options: TrainingOptions) -> Model:
    """Merge the tokens that the model gives the text, whatever its rule is."""
    first_new = len(model.vocabulary)
    engine = text.engine(model, model.phase, options)
    merges: list[IdMerge] = []
    tokens: list[bytes] = []
    while (room := options.size - first_new - len(tokens)) and (steps := Steps(*engine.run(room))).merges:
        merges += steps.merges
        tokens += steps.new_tokens
    if isinstance(model.rule, Rank):
        return model.with_merges(merges, tokens)
    model = model.with_tokens(tokens)
    if not model.vocabulary.scores:
        return model
    # Each outscores the two that it joins, by so little that the old order of choices stays.
    scores = list(model.vocabulary.scores)
    for merge in merges:
        if (token_id := model.id_of(merge)) >= first_new:
            scores[token_id] = max(scores[token_id], min(sum(scores[each] for each in merge) + SCORE_STEP, 0))
    return replace(model, vocabulary=replace(model.vocabulary, scores=tuple(scores)))


def _spelled_in(old: Model, new: Model) -> dict[int, list[int]]:
    """Map each new id to the old model's ids for its text, or to none if some of that was unknown."""
    new_ids = range(len(old.vocabulary), len(new.vocabulary))
    spellings = ids_of(old, [token.decode() for token in new.vocabulary.tokens_of(new_ids)])
    return {each: [] if old.vocabulary.unknown_id in ids else ids for each, ids in zip(new_ids, spellings, strict=True)}


def with_special_tokens(extension: Extension, texts: list[str]) -> Extension:
    """They join the extra ones, among which a tokenizer class of transformers looks for a language's code."""
    if not texts:
        return extension
    model = extension.model.with_special_tokens(texts)
    extra = list(dict.fromkeys([*(model.roles.extra_special_tokens or ()), *texts]))
    model = replace(model, roles=model.roles.overlaid(Roles(extra_special_tokens=extra)))
    new_ids = range(len(extension.model.vocabulary), len(model.vocabulary))
    uses = np.append(extension.uses, [np.median(extension.uses[list(extension.pieces)])] * len(new_ids))
    return Extension(model, extension.pieces | {token_id: [] for token_id in new_ids}, uses)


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
    model.check_is_lossless("add_merges")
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
