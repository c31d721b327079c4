"""The recipes that tuning tries."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from ..api.tokenizer import Tokenizer, learner_of, model_of
from ..api.variants import BNETokenizer, BoundlessBPETokenizer, BPETokenizer, SuperBPETokenizer
from ..scripts import Script
from ..scripts.protocol import late_marks_of
from .refining import refined_with_donors

_Maker = Callable[..., Tokenizer]


@dataclass(frozen=True)
class Recipe:
    name: str
    make: _Maker
    exports: bool = False
    refines: bool = False
    donors: Sequence[_Maker] = ()  # Refinement may choose among their tokens too.

    def train(self, texts: Iterable[str], size: int, special_tokens: list[str], threads: int | None) -> Tokenizer:
        tokenizer = self.make(special_tokens=special_tokens)
        if not self.refines:
            tokenizer.train(texts, vocab_size=size, threads=threads)
            return tokenizer
        donors = [make(special_tokens=special_tokens) for make in self.donors]
        result = refined_with_donors(tokenizer, texts, size, donors, {"threads": threads})
        learner_of(result).model = replace(model_of(result), parent_ids=())  # Nobody has that parent.
        return result


def recipes_for(size: int, scripts: list[Script]) -> Iterator[Recipe]:
    """The first is flat BPE, the yardstick."""
    free: Any = partial(BPETokenizer, pretokenizer="none")
    yield Recipe("flat BPE (utf8 units)", partial(BPETokenizer, "utf8"), exports=True)
    yield Recipe("BPE", BPETokenizer, exports=True)
    yield Recipe("BPE, characters units", partial(BPETokenizer, "characters"), exports=True)
    yield Recipe("BPE, utf8_clusters units", partial(BPETokenizer, "utf8_clusters"))
    yield Recipe("BPE, pretokenizer superword", partial(BPETokenizer, pretokenizer="superword"), exports=True)
    yield Recipe("BPE, pretokenizer none", free, exports=True)
    yield Recipe("BPE, pretokenizer none, utf8 units", partial(free, "utf8"), exports=True)
    yield Recipe("BNE", BNETokenizer)
    yield Recipe("Boundless BPE", BoundlessBPETokenizer)
    for start in (size // 4, size * 3 // 4):
        yield Recipe(f"SuperBPE after {start} merges", partial(SuperBPETokenizer, start))
        yield Recipe(
            f"SuperBPE after {start} merges, parts of words", partial(SuperBPETokenizer, start, False), exports=True
        )
    for script in scripts:
        if late_marks_of(script):
            yield Recipe(f"BPE, script {script.name}, accents last", partial(BPETokenizer, "utf8", scripts=[script]))
        else:
            yield Recipe(f"BPE, pretokenizer none, script {script.name}", partial(free, scripts=[script]))
    yield Recipe("BPE, refined", BPETokenizer, refines=True)
    yield Recipe("Boundless BPE, refined", BoundlessBPETokenizer, refines=True)
    donors = (partial(free, "utf8"), BoundlessBPETokenizer, partial(SuperBPETokenizer, size // 2, False))
    yield Recipe("pretokenizer none, refined from four recipes' tokens", free, refines=True, donors=donors)
