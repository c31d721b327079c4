import math
import shutil
import subprocess
import tracemalloc

import numpy as np
import pytest

from complex_tokenization import top_logprobs
from complex_tokenization.base import _native
from tests.support import ROOT


def tied_logits(dtype, size=262_144):
    logits = np.random.default_rng(0).integers(-400, 40, size).astype(dtype) / 4
    logits[::7] = -np.inf
    return logits


@pytest.mark.parametrize(("dtype", "error"), [(np.float32, 1e-6), (np.float64, 1e-12)])
@pytest.mark.parametrize("size", [2, 63, 65, 1000, 262_144])
def test_against_a_full_sort(dtype, error, size):
    logits = tied_logits(dtype, size)
    order = np.argsort(-logits, kind="stable")
    total = math.log(math.fsum(map(math.exp, logits.tolist())))
    for count in (0, 1, 20, 900, 10**9):
        result = top_logprobs(logits, count, selected=1)
        portable, highest, log_sum = _native.top_logprobs(logits, count, vectorised=False)
        for top, logsumexp in [(result.top, result.logsumexp), (portable, highest + log_sum)]:
            assert [token_id for token_id, _ in top] == order[:count].tolist()
            np.testing.assert_allclose(
                [logprob for _, logprob in top], logits[order[:count]].astype(float) - total, 0, error
            )
            assert logsumexp == pytest.approx(total, abs=error)
        assert result.logprob == pytest.approx(float(logits[1]) - total, abs=error)


def test_extreme_logits_are_stable():
    for value in (1e308, -1e308):
        assert top_logprobs([value] * 2, 1, 1)[:2] == ([(0, -np.log(2))], -np.log(2))
    assert top_logprobs(np.float32([3e38, -3e38] * 64), 0).logsumexp == pytest.approx(3e38)
    assert top_logprobs([0.0, -np.inf], 2, 1) == ([(0, 0.0), (1, -np.inf)], -np.inf, 0.0)
    assert top_logprobs([1, 2], 0).logprob is None


def test_a_matrix_and_other_layouts():
    matrix = tied_logits(np.float32, 600).reshape(3, 200)
    expected = [top_logprobs(row, 4, selected) for row, selected in zip(matrix, [1, 2, 3], strict=True)]
    matrix.flags.writeable = False
    for form in (matrix, np.asfortranarray(matrix), matrix.astype(np.float16)):
        assert top_logprobs(form, 4, np.array([1, 2, 3])) == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1.0] * 99 + [np.nan] + [1.0] * 99, 0), "NaN"),
        (([np.inf, 0], 1), r"\+inf"),
        (([], 1), "empty"),
        (([-np.inf] * 100, 1), "above -inf"),
        (([1], -1), "count"),
        (([1], 1, 1), "selected"),
        (([[1], [2]], 1, [0]), "each of the 2 rows"),
        ((["a"], 1), "numbers"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        top_logprobs(*arguments)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_row_is_not_copied(dtype):
    logits = tied_logits(dtype)
    top_logprobs(logits, 1)
    tracemalloc.start()
    top_logprobs(logits, 20, 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000


@pytest.mark.skipif(not shutil.which("c++"), reason="needs a C++ compiler")
def test_the_largest_native_allocation(tmp_path):
    sources = [
        ROOT / "tests/native/allocations.cpp",
        ROOT / "native/score/top_logits.cpp",
        ROOT / "native/base/system.cpp",
    ]
    subprocess.run(["c++", "-std=c++20", f"-I{ROOT}/native", *sources, "-o", tmp_path / "measure"], check=True)
    assert subprocess.check_output([tmp_path / "measure", "0", "1", "20"], text=True) == "0 0\n1 16\n20 320\n"
