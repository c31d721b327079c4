"""The recipes that tuning tries."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

from ..api.tokenizer import Tokenizer
from ..api.variants import BNETokenizer, BoundlessBPETokenizer, BPETokenizer, SuperBPETokenizer
from ..corpus.countable import Countable
from ..scripts import Script
from ..scripts.protocol import late_marks_of
from .refining import refined_with_donors

_Maker = Callable[..., Tokenizer]


@dataclass(frozen=True)
class Recipe:
    name: str
    make: _Maker
    exports: bool = False  # To tokenizer.json.
    refined_by: str | None = None  # The rule, if it is refined.
    donors: Sequence[_Maker] = ()  # Refinement may choose among their tokens too.

    def train(self, texts: Countable, size: int, specials: Mapping[str, Any], options: dict[str, Any]) -> Tokenizer:
        """`specials` holds the arguments of `Tokenizer` that name special tokens, and `options` more of `train`."""
        tokenizer = self.make(**specials)
        if self.refined_by is None:
            tokenizer.train(texts, vocab_size=size, **options)
            return tokenizer
        donors = [make(**specials) for make in self.donors]
        result = refined_with_donors(tokenizer, texts, size, self.refined_by, donors, options)
        result.model = replace(result.model, parent_ids=())  # Nobody has that parent.
        return result


def yardstick(pretokenizer: object | None) -> Recipe:
    return Recipe("flat BPE (utf8 units)", partial(BPETokenizer, "utf8", **_cutting(pretokenizer)), exports=True)


def recipes_for(size: int, scripts: list[Script], rule: str, pretokenizer: object | None) -> Iterator[Recipe]:
    """Those that refine do it under `rule`. With a `pretokenizer`, no recipe has another."""
    cutting = _cutting(pretokenizer)
    is_free = pretokenizer is None
    bpe: Any = partial(BPETokenizer, **cutting)
    free: Any = partial(BPETokenizer, pretokenizer="none")
    boundless = partial(BoundlessBPETokenizer, **cutting)
    yield Recipe("BPE", bpe, exports=True)
    yield Recipe("BPE, characters units", partial(bpe, "characters"), exports=True)
    yield Recipe("BPE, utf8_clusters units", partial(bpe, "utf8_clusters"))
    if is_free:
        yield Recipe("BPE, pretokenizer superword", partial(BPETokenizer, pretokenizer="superword"), exports=True)
        yield Recipe("BPE, pretokenizer none", free, exports=True)
        yield Recipe("BPE, pretokenizer none, utf8 units", partial(free, "utf8"), exports=True)
    yield Recipe("BNE", partial(BNETokenizer, **cutting))
    yield Recipe("Boundless BPE", boundless)
    for start in (size // 4, size * 3 // 4):
        yield Recipe(f"SuperBPE after {start} merges", partial(SuperBPETokenizer, start, **cutting))
        if is_free:
            name = f"SuperBPE after {start} merges, parts of words"
            yield Recipe(name, partial(SuperBPETokenizer, start, False), exports=True)
    for script in scripts:
        if late_marks_of(script):
            yield Recipe(f"BPE, script {script.name}, accents last", partial(bpe, "utf8", scripts=[script]))
        elif is_free:
            yield Recipe(f"BPE, pretokenizer none, script {script.name}", partial(free, scripts=[script]))
        else:
            yield Recipe(f"BPE, script {script.name}", partial(bpe, scripts=[script]))
    refining = partial(Recipe, exports=rule == "unigram", refined_by=rule)
    yield refining("BPE, refined", bpe)
    yield refining("Boundless BPE, refined", boundless)
    if is_free:
        donors = (partial(free, "utf8"), BoundlessBPETokenizer, partial(SuperBPETokenizer, size // 2, False))
        yield refining("pretokenizer none, refined from four recipes' tokens", free, donors=donors)


def recipes_for_gguf(pretokenizer: object | None) -> Iterator[Recipe]:
    """llama.cpp runs plain BPE, under a few patterns."""
    if pretokenizer is not None:
        yield Recipe("BPE", partial(BPETokenizer, pretokenizer=pretokenizer), exports=True)
        return
    for name, units in product(("qwen35", "deepseek3", "llama3", "gpt2"), ("utf8", "utf8_characters")):
        yield Recipe(
            f"BPE, pretokenizer {name}, {units} units", partial(BPETokenizer, units, pretokenizer=name), exports=True
        )


def _cutting(pretokenizer: object | None) -> dict[str, Any]:
    return {} if pretokenizer is None else {"pretokenizer": pretokenizer}
