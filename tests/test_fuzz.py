from random import Random

import pytest

from tests.fuzz import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_a_little_fuzzing(name, tmp_path):
    if name in ("models", "importers"):
        pytest.importorskip("tokenizers")
    for seed in range(120):
        TARGETS[name](Random(seed), tmp_path)
