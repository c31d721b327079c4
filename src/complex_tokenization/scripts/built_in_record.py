"""What a built-in script's module says about it, beside the class that users see."""

from collections import Counter
from typing import Any, ClassVar, Self

from ..base.records import Record
from .protocol import Script, late_marks_of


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
