"""What a script is: the protocol, the record of a built-in one, and a function as one."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Protocol, Self

from ..base.arguments import Record
from ..graph import Graph, Node

PART_MARK = b"\xff"  # No UTF-8 text has this byte.
LARGEST_GROUP = 8

Handler = Callable[[str], Graph | None]


def part(name: str) -> Node:
    """Return the base token that one character names. It is never that character's text."""
    if not isinstance(name, str) or len(name) != 1:
        raise ValueError(f"A part is named by one character, not by {name!r}.")
    return Node(PART_MARK + name.encode())


def has_part(token: bytes) -> bool:
    return PART_MARK in token


def late_marks_of(script: object) -> str:
    return "".join(dict.fromkeys(getattr(script, "late_marks", ())))


class Script(Protocol):
    """A script may also have these two.

    `fitted(counts)`: the first training gives it the count of each character in the corpus, and goes on with the
    script that it returns, which must have the same parts.

    `late_marks`: combining marks that leave their letters, and follow the word as a unit of their own.
    """

    @property
    def name(self) -> str:
        """What a saved model calls it, and so its key in `handlers`."""

    @property
    def parts(self) -> Sequence[str]:
        """The characters that name its parts, in the order of their ids."""

    @property
    def group_parts(self) -> Sequence[str]:
        """Those that may stand in a `FullyConnectedGraph`, in the order that decoding puts them in."""

    @property
    def spellings(self) -> Mapping[str, bytes]:
        """For each character that it takes apart, the joined leaves that stand for it. They begin with a part."""

    def graph(self, cluster: str) -> Graph | None:
        """Return a graph whose leaves are parts and text, or None to leave the cluster to the units."""


class BuiltInRecord(Record):
    """A script's settings as a model file holds them. Its tag is the script's name.

    Unless a record says otherwise, each field is both an attribute of the script and an argument of its class.
    """

    script_class: ClassVar[type[Script]]

    @classmethod
    def of(cls, script: Any) -> Self:
        settings = {name: getattr(script, name) for name in cls.__struct_fields__}
        return cls(**settings)

    def script(self) -> Script:
        settings = {name: getattr(self, name) for name in self.__struct_fields__}
        return self.script_class(**settings)

    @classmethod
    def candidates(cls, clusters: Counter[str]) -> list[Script]:
        """Return the script in each of the settings that tuning should try on a text with these clusters."""
        return [cls.script_class()]

    @classmethod
    def for_features(cls, clusters: Counter[str], own: Any) -> list[Script]:
        """Return the script in the settings that give tokens their features. `own` is the tokenizer's, or None."""
        return cls.candidates(clusters)


def claimed_count(script: Script, clusters: Counter[str]) -> int:
    """Count the clusters that the script gives a graph, or takes marks from."""
    late_marks = frozenset(late_marks_of(script))
    claimed = (cluster for cluster in clusters if script.graph(cluster) is not None or late_marks.intersection(cluster))
    return sum(clusters[cluster] for cluster in claimed)


class RegisteredScript:
    """Hands a function the clusters that begin with a character of one Unicode script."""

    parts = group_parts = ()

    def __init__(self, name: str, handler: Handler) -> None:
        import regex

        if not callable(handler):
            raise TypeError(f"handler must be a function from a cluster to a graph, not {type(handler).__name__}.")
        try:
            if not regex.fullmatch(r"[A-Za-z_ ]+", name):
                raise regex.error(name)
            self._letter = regex.compile(rf"\p{{Script={name}}}")
        except (regex.error, TypeError):
            raise ValueError(
                f"{name!r} is not a Unicode script, such as 'Thai' or 'Devanagari'. To claim other clusters, pass an "
                "object that follows the Script protocol in `scripts`."
            ) from None
        self.name = name
        self.handler = handler

    @property
    def spellings(self) -> Mapping[str, bytes]:
        return {}

    def graph(self, cluster: str) -> Graph | None:
        return self.handler(cluster) if self._letter.match(cluster) else None

    def __reduce__(self) -> tuple[Any, ...]:
        return RegisteredScript, (self.name, self.handler)

    def __repr__(self) -> str:
        return f"{self.name} (your function)"
