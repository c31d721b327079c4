from collections import Counter
from random import Random

import numpy as np
import pytest

from complex_tokenization.encoding.codec import as_arrays
from complex_tokenization.evaluation import NgramModel


def test_a_hand_worked_case():
    """The text is `a b` and `a`, so the pairs are ^a twice, ab, b$ and a$. The discounts are 0.5, 1 and 1.5.

    a, b and $ follow 1, 1 and 2 distinct symbols. That frees 2 of 4, so alone they have 7/24, 7/24 and 10/24.
    After ^, a has (2 - 1) / 2 + 7/48. After a, b has 0.5 / 2 + 7/48. After b, $ has 0.5 + 10/48.
    """
    model = NgramModel(*as_arrays([[0, 1], [0]]), vocab_size=2, order=2)
    assert np.exp(model.logprobs(*as_arrays([[0, 1], [1]]))) * 48 == pytest.approx([31, 19, 34, 7, 34])


def by_definition(documents, size, order):
    framed = [("^", *document, size) for document in documents]
    raw = Counter(
        each[at - n : at] for each in framed for n in range(1, order + 1) for at in range(max(n, 2), len(each) + 1)
    )
    extended = Counter(gram[1:] for gram in raw)
    counts = {gram: raw[gram] if len(gram) == order or gram[0] == "^" else extended[gram] for gram in raw}

    def discount(length, count):
        n = Counter(value for gram, value in counts.items() if len(gram) == length)
        own = [k - (k + 1) * n[1] / (n[1] + 2 * n[2]) * n[k + 1] / n[k] for k in (1, 2, 3) if n[1] and n[k] and n[4]]
        return [0, *(own if len(own) == 3 and min(own) > 0 else [0.5, 1, 1.5])][min(count, 3)]

    def probability(context, token):
        lower = probability(context[1:], token) if context else 1 / (size + 1)
        seen = {gram[-1]: count for gram, count in counts.items() if gram[:-1] == context}
        freed = sum(discount(len(context) + 1, count) for count in seen.values())
        own = seen.get(token, 0) - discount(len(context) + 1, seen.get(token, 0))
        return (own + freed * lower) / sum(seen.values()) if seen else lower

    return lambda ids, token: probability(("^", *ids)[max(len(ids) + 2 - order, 0) :], token)


@pytest.mark.parametrize("order", [1, 2, 3, 5])
@pytest.mark.parametrize("amount", [0, 3, 60])
def test_it_is_the_definition_and_sums_to_one(order, amount):
    random = Random(order)
    *documents, unseen = (random.choices(range(9), range(9), k=random.randint(0, 9)) for _ in range(amount + 1))
    model, expected = NgramModel(*as_arrays(documents), 10, order), by_definition(documents, 10, order)
    for ids in [[*unseen, 9, 8], *documents[:2]]:
        for at, (token, logprob) in enumerate(zip([*ids, 10], model.logprobs(*as_arrays([ids])), strict=True)):
            row = np.exp(model.next_logprobs(ids[:at]))
            assert row.sum() == pytest.approx(1)
            assert row[token] == pytest.approx(np.exp(logprob)) == pytest.approx(expected(ids[:at], token))


def test_the_teachers_rows_are_the_n_gram_models_own():
    random = np.random.default_rng(0)
    ngrams = NgramModel(random.integers(9, size=300), [0, 100, 300], vocab_size=12, order=3)
    candidates, documents = np.array([1, 4, 7, 11]), [[3, 1, 10, 4], [], [7, 7]]
    expected = np.exp([ngrams.next_logprobs(ids[:at])[candidates] for ids in documents for at in range(len(ids))])
    found = ngrams.probabilities_among(candidates, [3, 1, 10, 4, 7, 7], [0, 4, 4, 6])
    np.testing.assert_allclose(found, expected / expected.sum(axis=1, keepdims=True), rtol=1e-5)
