"""The tokenizer's side: the pattern, the new tokens, and making room for them. No old token that stays moves."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..corpus.counting import Counts
from ..corpus.uses import uses_of
from ..editing.extend import in_old_ids
from ..editing.prune import pruned
from ..editing.renumber import keeping
from ..editing.repatterning import with_pretokenizer
from ..model.model import Model
from ..model.vocabulary import Kind
from ..rules.rank import Rank
from ..text.unicode_scripts import COMMON, OTHER, script_of, written_in
from ..training.data import CountedText
from ..training.extension import pattern_for
from ..training.learner import Learner
from ..training.options import MAX_TOKEN_BYTES, TrainingOptions

_LEAST_SHARE = 0.03  # Of the letters, for a script to be the language's.
_LEAST_SHARE_BESIDE_LATIN = 0.2
_MIN_FREQUENCY = 2

Counting = Callable[[Model], Counts]


@dataclass(frozen=True)
class Extension:
    model: Model
    pieces: dict[int, list[int]]  # For each new token's id, the original model's ids for its text.
    uses: NDArray[np.float64]  # Of each id, in the new text.


def as_ranked(model: Model) -> Model:
    """A model of ours goes on as an imported one does, so that the same guarantees hold."""
    if isinstance(model.rule, Rank):
        return model
    model.merging_rule("adapting")
    try:
        merges, _ = model.rule.as_ranked_pairs(model)
    except ValueError as error:
        raise ValueError(f"Only plain BPE can be adapted, and this is not: {error}. Use `ctok train --from`.") from None
    units = "characters" if model.settings.units == "characters" else "utf8"
    model = model.with_settings(units=units, merge_size=2, pretokenizer=model.phase.pretokenizer, second_phase=None)
    return replace(model, rule=Rank(tuple(merges)))


def suited_to(model: Model, count: Counting, keep_pattern: bool) -> tuple[Model, Counts]:
    """Widen the pattern if it cuts at the text's marks. Return the text's counts too."""
    counts = count(model)
    pretokenizer = model.phase.pretokenizer
    suited = pretokenizer if keep_pattern else pattern_for(counts.words(pretokenizer), pretokenizer)
    if suited == pretokenizer:
        return model, counts
    model = with_pretokenizer(model, suited)
    return model, count(model)


def scripts_of_text(characters: dict[str, int]) -> list[str]:
    """Latin counts only where it is nearly all of the text, since most corpora have stray English."""
    letters: Counter[str] = Counter()
    for character, count in characters.items():
        letters[script_of(character)] += count
    del letters[COMMON]
    total = letters.total()
    if total - letters["Latin"] >= _LEAST_SHARE_BESIDE_LATIN * total:
        del letters["Latin"]
    elif total:
        return ["Latin"]
    return [script for script, count in letters.most_common() if count >= _LEAST_SHARE * total]


def extended(
    model: Model, counts: Counts, add: int, scripts: list[str] | None, threads: int, progress: bool
) -> Extension:
    """Each new token holds a character of one of the scripts, if there are any."""
    characters = counts.words(model.phase.pretokenizer).pieces(clusters=False)
    new_characters = None if scripts is None else frozenset(written_in(scripts, characters))
    if characters and scripts is not None and not new_characters:
        raise ValueError(_lacks_scripts(scripts, characters))
    old_size = len(model.vocabulary)
    if model.settings.units != "characters":  # Without these, the text could not be encoded at all.
        model = model.with_bytes("".join(characters).encode())
    learner = Learner(model)
    options = TrainingOptions(None, old_size + add, _MIN_FREQUENCY, MAX_TOKEN_BYTES, progress, None, keep_pattern=True)
    with warnings.catch_warnings(action="ignore"):  # They would advise on `train`.
        learner.train(lambda: CountedText(counts, "native", new_characters), options)
    model = learner.model
    added = len(model.vocabulary) - old_size
    if added < add:
        message = f"The text gives only {added:,} new tokens that occur twice or more, not {add:,}. Give it more text."
        if not added:
            raise ValueError(message)
        warnings.warn(message, stacklevel=4)
    return Extension(model, in_old_ids(model, old_size), uses_of(model, counts, "native", threads))


def _lacks_scripts(wanted: list[str], characters: dict[str, int]) -> str:
    lacking = f"character of {' or '.join(wanted)}" if wanted else "letters"
    own = next((script for script in scripts_of_text(characters) if script != OTHER), "all")
    return f"The text has no {lacking}. To learn from what it has, pass --new-script {own} (scripts={own!r})."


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
