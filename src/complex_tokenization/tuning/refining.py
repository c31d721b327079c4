"""Training larger, and then refining."""

import warnings
from typing import Any

from .. import _native
from ..api.tokenizer import Tokenizer, learner_of, model_of
from ..base.arguments import whole_number
from ..corpus.corpus import Countable
from ..editing.refine import check_rule

_PARENT_FACTOR = 3  # How much larger the model is trained. More gains nothing.


def train_refined(
    parent: Tokenizer, texts: Countable, vocab_size: int, *, rule: str = "fewest", **options: Any
) -> Tokenizer:
    """Train `parent` to three times `vocab_size`, with the options of `train`, and return it refined to that size."""
    return refined_with_donors(parent, texts, vocab_size, rule, [], options)


def refined_with_donors(
    parent: Tokenizer, texts: Countable, vocab_size: int, rule: str, donors: list[Tokenizer], options: dict[str, Any]
) -> Tokenizer:
    """Refinement may choose among the donors' tokens too. They are trained here, so the text is read for each."""
    check_rule(model_of(parent), rule)
    size = whole_number("vocab_size", vocab_size, 0, _native.MAX_VOCABULARY)
    room_for_each = _native.MAX_VOCABULARY // (1 + len(donors))
    larger = max(size, min(_PARENT_FACTOR * size, room_for_each))
    shared = {name: options[name] for name in ("progress", "threads") if name in options}
    corpus = parent.count(texts, **shared)
    with warnings.catch_warnings(action="ignore"):  # They need not reach that size.
        parent.train(corpus, vocab_size=larger, **options)
        for donor in donors:
            donor.train(texts, vocab_size=larger, **options)
            learner_of(parent).model = model_of(parent).with_tokens(model_of(donor).vocabulary.ids)
    if parent.vocab_size < size:
        warnings.warn(f"The text has only {parent.vocab_size} tokens to learn. Give it more.", stacklevel=3)
    return parent.refined(corpus, min(size, parent.vocab_size), rule=rule, **shared)
