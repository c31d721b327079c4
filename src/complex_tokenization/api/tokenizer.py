"""The tokenizer: its settings and its vocabulary. The modules beside this one have its other methods."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from .. import _native
from ..base.arguments import flag, one_of, whole_number
from ..base.public import public
from ..base.token_strings import fallback_byte, token_bytes
from ..encoding.engines import ENGINES
from ..model.model import Model
from ..model.settings import Settings
from ..model.vocabulary import Vocabulary
from ..rules import Replay
from ..scripts.collection import Scripts
from ..scripts.protocol import Handler, Script
from ..text.normalizers import chosen_normalizer
from ..text.specials import reserved_tokens
from ..text.splitters import Pretokenizer
from ..training.learner import Learner
from .editing_methods import EditingMethods
from .encoding_methods import EncodingMethods
from .file_methods import FileMethods
from .training_methods import TrainingMethods

if TYPE_CHECKING:
    from ..encoding.codec import Codec


@public
class Tokenizer(TrainingMethods, EncodingMethods, FileMethods, EditingMethods):
    """Trains merges on a graph of the text, and encodes by replaying them.

    Many threads may encode with one tokenizer. It can be copied, and every later release opens its pickle.

    Args:
        units: what a word is made of: "utf8", "utf8_characters", "utf8_clusters", "characters", or a function
            from a word to a graph.
        merge_size: the most neighbours that one merge joins.
        connected: whether words that have become one token may merge with each other.
        pretokenizer: a pattern's name, such as "gpt4o", "llama3" or "none", a compiled `regex` pattern, a Hugging
            Face `PreTokenizer`, or a list of those to apply in turn.
        scripts: "hebrew", "han", "hangul", "signwriting", or objects that follow the `Script` protocol.
        special_tokens: texts with ids of their own, which training never merges into or across.
        eos_token: the special token that ends a document. Shards and exports take it from the model. If it is not
            among `special_tokens`, it follows them.
        reserved: how many more special tokens to set aside, as <|reserved_0|> and so on, to rename later.
        split_digits: whether each digit stays a token of its own.
        normalizer: "nfc" to bring text to that form first. Decoding then gives that form.
        tie_break: "first" prefers the candidate that occurs first, "lowest_ids" the one with the smallest ids.
        engine: "native", or "reference" for the plain Python definition.

    Examples:
        >>> tokenizer = Tokenizer(special_tokens=["<|end|>"])
        >>> merges = tokenizer.train(["שלום עולם", "שלום לכם"], vocab_size=267)
        >>> tokenizer.tokenize("שלום")
        ['שלום']
        >>> tokenizer.decode(tokenizer.encode("Any text at all, 任何文字"))
        'Any text at all, 任何文字'
    """

    def __init__(
        self,
        units: str | Handler = "utf8_characters",
        merge_size: int = 2,
        connected: bool = False,
        pretokenizer: object = "gpt4o",
        *,
        scripts: Iterable[str | Script] = (),
        special_tokens: Iterable[str] = (),
        eos_token: str | None = None,
        reserved: int = 0,
        split_digits: bool = False,
        normalizer: str | None = None,
        tie_break: str = "first",
        engine: str = "native",
    ) -> None:
        settings = Settings(
            units=units,
            merge_size=merge_size,
            connected=connected,
            pretokenizer=Pretokenizer.of(pretokenizer),
            tie_break=tie_break,
            scripts=Scripts(scripts),
            normalizer=chosen_normalizer(normalizer),
        )
        if flag("split_digits", split_digits):
            settings = settings.with_digits_split()
        reserved = whole_number("reserved", reserved, 0, _native.MAX_VOCABULARY)
        model = Model(settings, Vocabulary(), Replay()).with_special_tokens(special_tokens)
        if eos_token is not None:
            model = model.with_eos_token(eos_token)
        model = model.with_special_tokens(reserved_tokens(reserved)).with_tokens(settings.scripts.parts)
        self._hold(Learner(model), one_of("engine", engine, ENGINES))

    def __repr__(self) -> str:
        settings = self._model.settings
        return f"<{type(self).__name__}: {settings.variant}, {settings.units_name} units, {self.vocab_size} tokens>"

    @property
    def scripts(self) -> tuple[Script, ...]:
        """The scripts, in the order in which they are asked."""
        return tuple(self._model.settings.scripts)

    @property
    def vocab_size(self) -> int:
        """How many ids there are, the bytes and special tokens included."""
        return len(self._model.vocabulary)

    def get_vocab(self) -> dict[str, int]:
        """Map token strings to ids. Where a special token reads like an ordinary one, it wins."""
        vocabulary = self._model.vocabulary
        ids = [*vocabulary.ids.values(), *vocabulary.fallback_ids.values(), *vocabulary.specials.ids.values()]
        return {vocabulary.names_for_users[token_id]: token_id for token_id in ids}

    def token_to_id(self, token: str) -> int | None:
        """Return the id of a token string, or None if the vocabulary lacks it."""
        _native.to_utf8(token, "token")
        try:
            value = token_bytes(token)
        except ValueError:
            return None
        vocabulary = self._model.vocabulary
        text = value.decode(errors="surrogateescape")
        fallback_id = vocabulary.fallback_ids.get(fallback_byte(token) or b"")
        return vocabulary.specials.ids.get(text, vocabulary.ids.get(value, fallback_id))

    def id_to_token(self, id: int) -> str:
        """Return an id's token string."""
        vocabulary = self._model.vocabulary
        return vocabulary.names_for_users[vocabulary.checked_id(id)]

    @property
    def special_tokens(self) -> dict[str, int]:
        """Each special token's text, with its id."""
        specials = self._model.vocabulary.specials
        return {text: token_id for text, token_id in specials.ids.items() if text not in specials.added}

    @property
    def eos_token(self) -> str | None:
        """The special token that ends a document, or None if the model names none."""
        return self._model.roles.eos_token


# The rooms above reach a tokenizer's inner values through these. They are not public.


def model_of(tokenizer: Tokenizer) -> Model:
    return tokenizer._model


def learner_of(tokenizer: Tokenizer) -> Learner:
    return tokenizer._learner


def codec_of(tokenizer: Tokenizer) -> Codec:
    return tokenizer._codec()


def tokenizer_of(learner: Learner, engine: str = "native") -> Tokenizer:
    return Tokenizer._of(learner, engine)
