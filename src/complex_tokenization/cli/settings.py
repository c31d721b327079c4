"""A tokenizer's settings as options."""

import inspect
from dataclasses import dataclass, fields
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from ..api.tokenizer import Tokenizer
from ..api.variants import BNETokenizer, BoundlessBPETokenizer, BPETokenizer, SuperBPETokenizer
from ..model.settings import TIE_BREAKS, UNITS
from ..scripts import Script
from ..scripts.collection import BUILT_IN
from ..storage.model_file import is_model_file
from ..text.splitters import PATTERNS, RegexPattern


class Variant(StrEnum):
    bpe = "bpe"
    bne = "bne"
    boundless = "boundless"
    super = "super"


_CLASSES: dict[Variant, type[Tokenizer]] = {
    Variant.bpe: BPETokenizer,
    Variant.bne: BNETokenizer,
    Variant.boundless: BoundlessBPETokenizer,
    Variant.super: SuperBPETokenizer,
}
_OWNERS = {"merge_size": Variant.bne} | dict.fromkeys(
    ("disconnected_merges", "whole_words", "max_words"), Variant.super
)

PRETOKENIZER_HELP = f"How text is cut into words: {', '.join(PATTERNS)} or regex:PATTERN. Repeatable."

SpecialOption = Annotated[list[str] | None, typer.Option(metavar="TOKEN", help="A special token. Repeatable.")]


@dataclass(frozen=True)
class SettingOptions:
    base: Annotated[
        str | None,
        typer.Option("--from", metavar="MODEL", help="Go on from this model, tokenizer.json, folder or hub name."),
    ] = None
    variant: Annotated[Variant | None, typer.Option(help="The algorithm.  [default: bpe]")] = None
    units: Annotated[
        str | None,
        typer.Option(metavar="NAME", help=f"What words are made of: {', '.join(UNITS)}.  [default: utf8_characters]"),
    ] = None
    pretokenizer: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help=f"{PRETOKENIZER_HELP}  [default: gpt4o]")
    ] = None
    script: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help=f"Take a script's characters apart: {', '.join(BUILT_IN)}, with any settings as in "
            "han:depth=2,ids=FILE. Repeatable.",
        ),
    ] = None
    special: SpecialOption = None
    normalizer: Annotated[
        str | None, typer.Option(metavar="nfc", help="Bring text to NFC first, which decoding then gives.")
    ] = None
    merge_size: Annotated[
        int | None, typer.Option(metavar="N", help="For bne: the most tokens in a merge.  [default: 4]")
    ] = None
    disconnected_merges: Annotated[
        int | None, typer.Option(metavar="N", help="For super: the merges before words may join.  [default: half]")
    ] = None
    whole_words: Annotated[
        bool | None, typer.Option(help="For super: join only whole words, or parts too.  [default: whole]")
    ] = None
    max_words: Annotated[
        int | None, typer.Option(metavar="N", help="With --no-whole-words: the most words in a token.  [default: 4]")
    ] = None
    tie_break: Annotated[
        str | None,
        typer.Option(metavar="NAME", help=f"Which of equal merges wins: {' or '.join(TIE_BREAKS)}.  [default: first]"),
    ] = None

    def tokenizer(self) -> Tokenizer:
        given = {each.name: value for each in fields(self) if (value := getattr(self, each.name)) not in (None, [])}
        if given.pop("base", None):
            return self._continued(given)
        variant = given.pop("variant", Variant.bpe)
        for name in given:
            if _OWNERS.get(name, variant) is not variant:
                raise ValueError(f"{_option(name, given)} needs --variant {_OWNERS[name]}.")
        given["pretokenizer"] = splitters_of(self.pretokenizer or ["gpt4o"])
        given["script"] = list(map(_script, self.script or ()))
        arguments = {"merge_size": "n", "script": "scripts", "special": "special_tokens"}
        return _CLASSES[variant](**{arguments.get(name, name): value for name, value in given.items()})

    def _continued(self, given: dict[str, Any]) -> Tokenizer:
        assert self.base
        if fixed := given.keys() - {"pretokenizer", "special"}:
            option = _option(min(fixed), given)
            raise ValueError(f"--from keeps the model's settings, so {option} cannot be given. Leave one of them out.")
        tokenizer = (
            Tokenizer.load(self.base) if is_model_file(Path(self.base)) else Tokenizer.from_huggingface(self.base)
        )
        tokenizer.add_special_tokens(self.special or ())
        return tokenizer.with_pretokenizer(splitters_of(self.pretokenizer)) if self.pretokenizer else tokenizer


def _option(name: str, given: dict[str, Any]) -> str:
    """Return a setting's option as it was typed."""
    prefix = "--no-" if given[name] is False else "--"
    return prefix + name.replace("_", "-")


def splitters_of(names: list[str]) -> list[object]:
    for name in names:
        if name not in PATTERNS and not name.startswith("regex:"):
            raise ValueError(f"--pretokenizer must be one of {', '.join(PATTERNS)} or regex:PATTERN, not {name!r}.")
    return [name if name in PATTERNS else RegexPattern(name.removeprefix("regex:"), 0).compiled for name in names]


def _script(option: str) -> Script:
    name, _, listed = option.partition(":")
    if name not in BUILT_IN:
        raise ValueError(f"--script must be one of {', '.join(BUILT_IN)}, not {name!r}.")
    known = inspect.signature(BUILT_IN[name]).parameters
    settings: dict[str, object] = {}
    for setting in filter(None, listed.split(",")):
        key, _, value = setting.partition("=")
        if key not in known or not value:
            raise ValueError(f"--script {name} takes {', '.join(f'{key}=...' for key in known)}, not {setting!r}.")
        settings[key] = value
        if isinstance(known[key].default, int):
            if not value.isdecimal() and value != "none":
                raise ValueError(f"--script {name} needs a number or none for {key}, not {value!r}.")
            settings[key] = None if value == "none" else int(value)
    return BUILT_IN[name](**settings)
