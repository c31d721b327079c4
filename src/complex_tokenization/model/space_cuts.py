"""Some models take a whole text as one word. Cutting it where no token crosses gives the same ids, far faster."""

import re

from ..text.splitters import Pretokenizer, SpaceCuts
from .model import Model

_BEFORE_A_SPACE = re.compile(rb"[^ ](?= )")


def harmless_cuts(model: Model) -> SpaceCuts | None:
    inner_spaces = [token for token in model.vocabulary.ids if b" " in token.lstrip(b" ")]
    before = bytes(sorted({found[0] for token in inner_spaces for found in _BEFORE_A_SPACE.findall(token)}))
    return SpaceCuts(before.decode()) if before.isascii() else None


def with_harmless_cuts(model: Model) -> Model:
    return model.with_settings(pretokenizer=Pretokenizer.of(harmless_cuts(model) or "none"))


def cuts_nothing_that_matters(model: Model) -> bool:
    """Whether the model would give the same ids without its pretokenizer."""
    pretokenizer = model.phase.pretokenizer
    if pretokenizer == Pretokenizer.of("none"):
        return True
    match pretokenizer.splitters:
        case [SpaceCuts(except_after=uncut)]:
            harmless = harmless_cuts(model)
            return harmless is not None and set(harmless.except_after) <= set(uncut)
    return False
