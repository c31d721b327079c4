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


@pytest.mark.parametrize(("name", "seed"), [("open_models", 383), ("checkpoints", 748)])
def test_a_lone_surrogate_in_a_configuration_is_refused(name, seed, tmp_path):
    for module in _NEEDS[name]:
        pytest.importorskip(module)
    TARGETS[name](Random(seed), tmp_path)
