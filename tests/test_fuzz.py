from random import Random

import pytest

from tests.fuzz import TARGETS

_NEEDS = {
    "models": ["tokenizers"],
    "importers": ["tokenizers"],
    "open_models": ["tokenizers", "sentencepiece", "gguf"],
    "checkpoints": ["tokenizers", "sentencepiece", "gguf", "safetensors"],
    "records": ["pyarrow"],
}


@pytest.mark.parametrize("name", TARGETS)
def test_a_little_fuzzing(name, tmp_path):
    for module in _NEEDS.get(name, ()):
        pytest.importorskip(module)
    for seed in range(120):
        TARGETS[name](Random(seed), tmp_path)
