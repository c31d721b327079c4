"""Training larger, and then refining."""

import warnings
from typing import Any

from ..api.tokenizer import Tokenizer
from ..base import _native
from ..base.arguments import items_of, one_or_several, whole_number
from ..corpus.countable import Countable
from ..editing.refine import as_pool, rule_for
from ..model.vocabulary import Kind
from ..text.unicode_scripts import characters_to_cover
from ..training.options import MAX_TOKEN_BYTES
from ..training.required import checked_texts, with_whole_tokens

_PARENT_FACTOR = 3  # How much larger the model is trained. More gains nothing.


def train_refined(
    parent: Tokenizer, texts: Countable, vocab_size: int, *, rule: str | None = None, **options: Any
) -> Tokenizer:
    """Train `parent` to three times `vocab_size`, with the options of `train`, and return it refined to that size."""
    return refined_with_donors(parent, texts, vocab_size, rule, [], options)


def refined_with_donors(
    parent: Tokenizer,
    texts: Countable,
    vocab_size: int,
    rule: str | None,
    donors: list[Tokenizer],
    options: dict[str, Any],
) -> Tokenizer:
    """Refinement may choose among the donors' tokens too. They are trained here, so the text is read for each."""
    size = whole_number("vocab_size", vocab_size, 0, _native.MAX_VOCABULARY)
    room_for_each = _native.MAX_VOCABULARY // (1 + len(donors))
    larger = max(size, min(_PARENT_FACTOR * size, room_for_each))
    shared = {name: options[name] for name in ("progress", "threads") if name in options}
    options = dict(options)
    required = list(items_of("required", options.pop("required", ())))
    cover = one_or_several("cover", options.pop("cover", ()))
    _size_of_pool(parent, required, cover, rule, options.get("max_token_bytes", MAX_TOKEN_BYTES))  # To refuse early.
    banned = options.pop("banned", ())
    corpus = parent.count(texts, banned=banned, **shared)
    with warnings.catch_warnings(action="ignore"):  # They need not reach that size.
        parent.train(corpus, vocab_size=larger, **options)
        for donor in donors:
            donor.train(texts, banned=banned, vocab_size=larger, **options)
            parent.model = parent.model.with_tokens(donor.model.vocabulary.ids)
    if parent.vocab_size < size:
        warnings.warn(f"The text has only {parent.vocab_size} tokens to learn. Give it more.", stacklevel=3)
        size = min(size, _size_of_pool(parent, required, cover, rule, MAX_TOKEN_BYTES))
    return parent.refined(corpus, size, rule=rule, required=required, cover=cover, **shared)


def _size_of_pool(
    parent: Tokenizer, required: list[str], cover: list[str], rule: str | None, max_token_bytes: int
) -> int:
    """Return how many tokens refinement has to choose from, or refuse what it would."""
    model = parent.model
    last_phase = model.settings.phases_from(len(model.merges))[-1]
    pool = as_pool(model.in_phase(last_phase), rule_for(model, rule))
    pool = with_whole_tokens(pool, checked_texts(required, pool, max_token_bytes), characters_to_cover(cover))
    return len(pool.vocabulary) - len(pool.vocabulary.ids_of_kind(Kind.UNUSED))
