"""The named variants. Each only sets `Tokenizer`'s arguments."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TypedDict, Unpack

from ..base import _native, public, warn, whole_number
from ..models import SecondPhase
from ..rules import Likelihood
from ..scripts.protocol import Handler, Script
from .tokenizer import Tokenizer

_MAX_WORDS = 4


class _UnigramOptions(TypedDict, total=False):
    pretokenizer: object
    special_tokens: Iterable[str]
    eos_token: str | None
    reserved: int
    split_digits: bool
    normalizer: str | None
    tie_break: str
    engine: str


class _Options(_UnigramOptions, total=False):
    scripts: Iterable[str | Script]


@public
class BPETokenizer(Tokenizer):
    """Byte pair encoding: two neighbours within a word merge at a time."""

    def __init__(self, units: str | Handler = "utf8_characters", **options: Unpack[_Options]) -> None:
        super().__init__(units, **options)


@public
class BNETokenizer(Tokenizer):
    """Byte n-gram encoding: up to `n` neighbours within a word merge at a time.

    Examples:
        >>> BNETokenizer(n=3).train({"banana": 5, "bandana": 2}, num_merges=1)
        [('a', 'n', 'a')]
    """

    def __init__(self, n: int = 4, units: str | Handler = "utf8_characters", **options: Unpack[_Options]) -> None:
        super().__init__(units, merge_size=whole_number("n", n, 2, _native.MAX_MERGE_SIZE), **options)


@public
class BoundlessBPETokenizer(Tokenizer):
    """BPE in which words that have become one token also merge with each other.

    Examples:
        >>> BoundlessBPETokenizer().train(["to be"], num_merges=4)[-1]
        ('to', ' be')
    """

    def __init__(self, units: str | Handler = "utf8_characters", **options: Unpack[_Options]) -> None:
        super().__init__(units, connected=True, **options)


@public
class SuperBPETokenizer(Tokenizer):
    """BPE within words for `disconnected_merges` steps (by default, half of the first training), then across them.

    With `whole_words`, the second phase is Boundless BPE. Without, it is BPE under the `superword` pattern, so parts
    of words join too, into tokens of at most `max_words` words.
    """

    def __init__(
        self,
        disconnected_merges: int | None = None,
        whole_words: bool = True,
        max_words: int = _MAX_WORDS,
        units: str | Handler = "utf8_characters",
        **options: Unpack[_Options],
    ) -> None:
        super().__init__(units, **options)
        second_phase = SecondPhase(disconnected_merges, whole_words, max_words)
        if whole_words and second_phase.max_words != _MAX_WORDS:
            problem = f"`max_words={max_words}` has no effect while whole words are joined"
            warn(f"{problem}. To limit the words in a token, add `whole_words=False`.")
        settings = replace(self.model.settings, second_phase=second_phase)
        if options.get("split_digits"):  # Words are joined now, which asks more of the pretokenizer.
            settings = settings.with_digits_split()
        self.model = replace(self.model, settings=settings)


@public
class UnigramTokenizer(Tokenizer):
    """Tokens with probabilities, which spell a text in the likeliest way. It is trained once, to a `vocab_size`.

    The pretokenizer only shapes its tokens. A character that is no token is written as its bytes.

    Examples:
        >>> tokenizer = UnigramTokenizer()
        >>> merges = tokenizer.train(["walk walked talk talked"] * 9, vocab_size=258)
        >>> tokenizer.decode(tokenizer.encode("walked 🚶", alpha=0.1))
        'walked 🚶'
    """

    def __init__(self, **options: Unpack[_UnigramOptions]) -> None:
        super().__init__("characters", **options)
        if self.scripts:
            raise TypeError("A Unigram model takes no `scripts`, as its tokens are whole characters.")
        if self.model.settings.variant != "BPE":
            raise TypeError("A Unigram model takes no `connected` or `merge_size`, as it has no merges.")
        vocabulary = replace(self.model.vocabulary, scores=(-1.0,) * self.vocab_size)
        self.model = replace(self.model, vocabulary=vocabulary, rule=Likelihood())
