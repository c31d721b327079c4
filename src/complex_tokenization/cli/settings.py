"""A tokenizer's settings as options."""

import inspect
import sys
from dataclasses import asdict, dataclass
from typing import Annotated, Any, Literal

import typer

from ..api.tokenizer import Tokenizer
from ..api.variants import BNETokenizer, BoundlessBPETokenizer, BPETokenizer, SuperBPETokenizer, UnigramTokenizer
from ..base._native import MAX_VOCABULARY
from ..display.readable import printable
from ..editing.repatterning import report_of_stranded, stranded_ids, with_pretokenizer
from ..model.model import Model
from ..model.settings import TIE_BREAKS, UNITS
from ..scripts import Script
from ..scripts.records import BUILT_IN
from ..text.patterns import PATTERNS
from ..text.specials import END_OF_TEXT, default_eos_token, reserved_tokens
from ..text.splitters import Pretokenizer, RegexPattern
from .models import MODEL_HELP, SourceOptions, warn_if_slow

Variant = Literal["bpe", "bne", "boundless", "super", "unigram"]
_CLASSES = {
    "bpe": BPETokenizer,
    "bne": BNETokenizer,
    "boundless": BoundlessBPETokenizer,
    "super": SuperBPETokenizer,
    "unigram": UnigramTokenizer,
}
# The settings that only one variant takes.
_OWNERS = {"merge_size": "bne", "disconnected_merges": "super", "whole_words": "super", "max_words": "super"}
_ARGUMENT_NAMES = {"merge_size": "n", "script": "scripts", "special": "special_tokens"}  # Where Python's differ.

PRETOKENIZER_HELP = f"How text is cut into words: {', '.join(PATTERNS)} or regex:PATTERN. Repeatable."

SpecialOption = Annotated[list[str] | None, typer.Option(metavar="TOKEN", help="A special token. Repeatable.")]
EosTokenOption = Annotated[
    str | None,
    typer.Option(
        metavar="TOKEN",
        help=f"The special token that ends a document.  [default: {END_OF_TEXT}, unless --special names only others]",
    ),
]


@dataclass(frozen=True)
class SettingOptions:
    base: Annotated[
        str | None,
        typer.Option(
            "--from", metavar="MODEL", help=f"Go on from this, with its settings and its end token. {MODEL_HELP}"
        ),
    ] = None
    variant: Annotated[Variant | None, typer.Option(help="The algorithm.  [default: bpe]")] = None
    units: Annotated[
        str | None,
        typer.Option(metavar="NAME", help=f"What words are made of: {', '.join(UNITS)}.  [default: utf8_characters]"),
    ] = None
    pretokenizer: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help=f"{PRETOKENIZER_HELP}  [default: gpt4o]")
    ] = None
    keep_pattern: Annotated[
        bool, typer.Option("--keep-pattern", help="With --from: do not widen the pattern, even if it cuts at marks.")
    ] = False
    widen_pattern: Annotated[
        bool,
        typer.Option("--widen-pattern", help="With --from: keep marks with their letters, however few the text has."),
    ] = False
    script: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help=f"Take a script's characters apart: {', '.join(BUILT_IN)}, with any settings as in "
            "han:depth=2,ids=FILE. Repeatable.",
        ),
    ] = None
    special: SpecialOption = None
    eos_token: EosTokenOption = None
    reserved: Annotated[
        int | None,
        typer.Option(min=0, max=MAX_VOCABULARY, metavar="N", help="More special tokens, for `ctok rename` to name."),
    ] = None
    split_digits: Annotated[bool, typer.Option("--split-digits", help="Keep each digit a token of its own.")] = False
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
        bool | None, typer.Option(help="For super: join only whole words, or fragments too.  [default: whole]")
    ] = None
    max_words: Annotated[
        int | None, typer.Option(metavar="N", help="With --no-whole-words: the most words in a token.  [default: 4]")
    ] = None
    tie_break: Annotated[
        str | None,
        typer.Option(metavar="NAME", help=f"Which of equal merges wins: {' or '.join(TIE_BREAKS)}.  [default: first]"),
    ] = None

    @property
    def fixes_pattern(self) -> bool:
        return self.keep_pattern or bool(self.pretokenizer)

    def tokenizer(self, source: SourceOptions) -> Tokenizer:
        given = {name: value for name, value in asdict(self).items() if value not in (None, [])}
        base = given.pop("base", None)
        for name in ("keep_pattern", "widen_pattern"):
            if given.pop(name) and (not base or self.pretokenizer):
                raise ValueError(f"--{name.replace('_', '-')} needs --from, and cannot go with --pretokenizer.")
        if self.keep_pattern and self.widen_pattern:
            raise ValueError("--keep-pattern cannot go with --widen-pattern. Leave one of them out.")
        if not base and source != SourceOptions():
            raise ValueError("--family, --revision and --subfolder need --from.")
        tokenizer = self._continued(base, source, given) if base else self._new(given)
        warn_if_slow(tokenizer)
        return tokenizer

    def _new(self, given: dict[str, Any]) -> Tokenizer:
        variant = given.pop("variant", "bpe")
        for name in given:
            if _OWNERS.get(name, variant) != variant:
                raise ValueError(f"{_option(name, given)} needs --variant {_OWNERS[name]}.")
            if variant == "unigram" and name in ("units", "script"):
                raise ValueError(f"--variant unigram has tokens of whole characters. Leave --{name} out.")
        given["pretokenizer"] = splitters_of(self.pretokenizer or ["gpt4o"])
        if self.script:
            given["script"] = list(map(_script, self.script))
        given.setdefault("eos_token", default_eos_token(self.special or ()))
        arguments = {_ARGUMENT_NAMES.get(name, name): value for name, value in given.items()}
        tokenizer: Tokenizer = _CLASSES[variant](**arguments)
        return tokenizer

    def _continued(self, base: str, source: SourceOptions, given: dict[str, Any]) -> Tokenizer:
        fixed = given.keys() - {"pretokenizer", "special", "eos_token", "reserved", "split_digits"}
        if fixed:
            option = _option(min(fixed), given)
            raise ValueError(f"--from keeps the model's settings, so {option} cannot be given. Leave one of them out.")
        tokenizer = self._with_special_tokens(source.tokenizer(base))
        old = tokenizer.model
        chosen = old.phase.pretokenizer
        if self.widen_pattern:
            chosen = chosen.widened()
            if chosen == old.phase.pretokenizer:
                raise ValueError(f"The pattern {chosen} has no wider form. Leave --widen-pattern out.")
        elif self.pretokenizer:
            chosen = Pretokenizer.of(splitters_of(self.pretokenizer))
        elif not self.split_digits:
            return tokenizer
        if self.split_digits:
            if old.phase.connected or old.settings.second_phase:
                raise ValueError("This model joins words, and may have joined digits. Train anew with --split-digits.")
            chosen = chosen.with_digits_split(joins_words=False)
        report_new_pattern(old, chosen)
        return Tokenizer.of(with_pretokenizer(old, chosen))

    def _with_special_tokens(self, tokenizer: Tokenizer) -> Tokenizer:
        """A model that is trained further gets no token that was not asked for."""
        tokenizer.add_special_tokens(self.special or ())
        eos_token = self.eos_token
        if eos_token is None and tokenizer.eos_token is None and self.special:
            eos_token = default_eos_token(self.special)
        if eos_token is not None:
            tokenizer = tokenizer.with_eos_token(eos_token)
        tokenizer.add_special_tokens(reserved_tokens(self.reserved or 0))
        return tokenizer


def report_new_pattern(old: Model, pretokenizer: Pretokenizer) -> None:
    new = with_pretokenizer(old, pretokenizer)
    print(printable(report_of_stranded(stranded_ids(old, new), new)), file=sys.stderr)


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
            choices = ", ".join(f"{each}=..." for each in known)
            raise ValueError(f"--script {name} takes {choices}, not {setting!r}.")
        takes_a_number = isinstance(known[key].default, int)
        if not takes_a_number:
            settings[key] = value
        elif value == "none":
            settings[key] = None
        elif value.isdecimal():
            settings[key] = int(value)
        else:
            raise ValueError(f"--script {name} needs a number or none for {key}, not {value!r}.")
    return BUILT_IN[name](**settings)
