"""SentencePiece's user-defined symbols, in a model that puts a space in front.

As added tokens, they would each be followed by one more space. So a Split sets them apart instead, and `ignore_merges`
then looks each up as a whole word.
"""

import re
from collections.abc import Iterable

from ... import _native
from ...model.model import Model
from ..dialects import Step, isolating_step

_SYNTAX = re.compile(r"[\\.^$*+?()\[\]{}|]")
_BRANCH = re.compile(r"((?:\\.|[^\\|])+)\|", re.DOTALL)
# A word that reads like a fallback token must not be looked up, so it is cut in two.
_FALLBACK_GUARD = "(?<=<)(?=0x[0-9A-F]{2}>)"


def isolating(names: Iterable[str]) -> Step:
    longest_first = sorted(names, key=lambda name: (-len(name), name))
    branches = [_SYNTAX.sub(r"\\\g<0>", name) for name in longest_first]
    pattern = "|".join([*branches, _FALLBACK_GUARD])
    return isolating_step(pattern)


def isolating_as_transformers(names: Iterable[str]) -> Step:
    return isolating_step("|".join(map(re.escape, sorted(names, key=len, reverse=True))))


def isolated_by(step: Step) -> list[str]:
    """Return the names, if this is such a step of ours or of transformers."""
    pattern = step.get("pattern", {}).get("Regex", "").removesuffix(f"|{_FALLBACK_GUARD}")
    names = [re.sub(r"(?s)\\(.)", r"\1", branch) for branch in _BRANCH.findall(f"{pattern}|")]
    return names if step in (isolating(names), isolating_as_transformers(names)) else []


def obstacle_to_isolating(model: Model) -> str | None:
    """Return why `ignore_merges` or the guard would change another text's ids, or None if neither would."""
    tokens = model.vocabulary.ordinary_tokens
    pairs = _native.last_pairs_by_merge(tokens, model.merges, True)
    for token, pair in zip(tokens, pairs, strict=True):
        text = token.decode(errors="replace")
        if pair is None and len(text) > 1:
            return f"merges never give its token {text!r}"
        if "<0" in text:
            return f"its token {text!r} has the beginning of a fallback token's name"
    return None
