"""A text to adapt to, and the sizes of a tiny model."""

from tests.support import ROOT

HINDI = (ROOT / "examples" / "hindi.txt").read_text(encoding="utf-8").splitlines()
SIZES = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
