"""A tokenizer's settings as options."""

import inspect
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from ..api.tokenizer import Tokenizer
from ..api.variants import BNETokenizer, BoundlessBPETokenizer, BPETokenizer, SuperBPETokenizer, UnigramTokenizer
from ..base import MAX_VOCABULARY
from ..editing.repatterning import report_of_stranded, stranded_ids, with_pretokenizer
from ..models import Model
from ..models.settings import TIE_BREAKS, UNITS
from ..scripts import Script
from ..scripts.records import BUILT_IN
from ..text import PATTERNS, Pretokenizer, RegexPattern
from ..text.specials import END_OF_TEXT, default_eos_token, reserved_tokens
from .models import MODEL_HELP, SourceOptions, warn_if_slow
from .options import Option, flag_of, given
from .shared import tell

Variant = Literal["bpe", "bne", "boundless", "super", "unigram"]
_CLASSES: dict[str, type[Tokenizer]] = {"bpe": BPETokenizer, "bne": BNETokenizer, "unigram": UnigramTokenizer}
_CLASSES |= {"boundless": BoundlessBPETokenizer, "super": SuperBPETokenizer}
# The settings that only one variant takes.
_OWNERS = {"merge_size": "bne", "disconnected_merges": "super", "whole_words": "super", "max_words": "super"}

PRETOKENIZER_HELP = f"How text is cut into words: {', '.join(PATTERNS)} or regex:PATTERN."
_DEFAULT_END = f"[default: {END_OF_TEXT}, unless --special names only others]"
_BASE_HELP = f"Go on from this, with its settings and its end token. {MODEL_HELP}"
_SCRIPT_HELP = f"Take a script's characters apart: {', '.join(BUILT_IN)}, with any settings as in han:depth=2,ids=FILE."

SpecialOption = Annotated[list[str] | None, Option("A special token.", "TOKEN")]
EosTokenOption = Annotated[str | None, Option(f"The special token that ends a document.  {_DEFAULT_END}", "TOKEN")]


@dataclass(frozen=True)
class SettingOptions:
    base: Annotated[str | None, Option(_BASE_HELP, "MODEL", flag="--from")] = None
    variant: Annotated[Variant | None, Option("The algorithm.  [default: bpe]")] = None
    units: Annotated[
        str | None, Option(f"What words are made of: {', '.join(UNITS)}.  [default: utf8_characters]", "NAME")
    ] = None
    pretokenizer: Annotated[list[str] | None, Option(f"{PRETOKENIZER_HELP}  [default: gpt4o]", "NAME")] = None
    keep_pattern: Annotated[bool, Option("With --from: do not widen the pattern, even if it cuts at marks.")] = False
    widen_pattern: Annotated[bool, Option("With --from: keep marks with their letters, even if they are few.")] = False
    scripts: Annotated[list[str] | None, Option(_SCRIPT_HELP, "NAME")] = None
    special_tokens: SpecialOption = None
    eos_token: EosTokenOption = None
    reserved: Annotated[
        int | None, Option("More special tokens, for `ctok rename` to name.", "N", min=0, max=MAX_VOCABULARY)
    ] = None
    split_digits: Annotated[bool, Option("Keep each digit a token of its own.")] = False
    normalizer: Annotated[str | None, Option("Bring text to NFC first, which decoding then gives.", "nfc")] = None
    merge_size: Annotated[int | None, Option("For bne: the most tokens in a merge.  [default: 4]", "N")] = None
    disconnected_merges: Annotated[
        int | None, Option("For super: the merges before words may join.  [default: half]", "N")
    ] = None
    whole_words: Annotated[
        bool | None, Option("For super: join only whole words, or fragments too.  [default: whole]")
    ] = None
    max_words: Annotated[int | None, Option("With --no-whole-words: most words in a token.  [default: 4]", "N")] = None
    tie_break: Annotated[
        str | None, Option(f"Which of equal merges wins: {' or '.join(TIE_BREAKS)}.  [default: first]", "NAME")
    ] = None

    @property
    def fixes_pattern(self) -> bool:
        return self.keep_pattern or bool(self.pretokenizer)

    def tokenizer(self, source: SourceOptions) -> Tokenizer:
        arguments = given(self)
        base = arguments.pop("base", None)
        for name in ("keep_pattern", "widen_pattern"):
            if arguments.pop(name) and (not base or self.pretokenizer):
                raise ValueError(f"{flag_of(name)} needs --from, and cannot go with --pretokenizer.")
        if self.keep_pattern and self.widen_pattern:
            raise ValueError("--keep-pattern cannot go with --widen-pattern. Leave one of them out.")
        if not base and source != SourceOptions():
            raise ValueError("--family, --revision and --subfolder need --from.")
        tokenizer = self._continued(base, source, arguments) if base else self._new(arguments)
        warn_if_slow(tokenizer)
        return tokenizer

    def _new(self, arguments: dict[str, Any]) -> Tokenizer:
        variant = arguments.pop("variant", "bpe")
        for name, value in arguments.items():
            if _OWNERS.get(name, variant) != variant:
                raise ValueError(f"{flag_of(name, is_off=value is False)} needs --variant {_OWNERS[name]}.")
            if variant == "unigram" and name in ("units", "scripts"):
                raise ValueError(f"--variant unigram has tokens of whole characters. Leave {flag_of(name)} out.")
        arguments["pretokenizer"] = splitters_of(self.pretokenizer or ["gpt4o"])
        if self.scripts:
            arguments["scripts"] = list(map(_script, self.scripts))
        if self.merge_size is not None:
            arguments["n"] = arguments.pop("merge_size")
        arguments.setdefault("eos_token", default_eos_token(self.special_tokens or ()))
        return _CLASSES[variant](**arguments)

    def _continued(self, base: str, source: SourceOptions, arguments: dict[str, Any]) -> Tokenizer:
        if fixed := arguments.keys() - {"pretokenizer", "special_tokens", "eos_token", "reserved", "split_digits"}:
            option = flag_of(min(fixed), is_off=arguments[min(fixed)] is False)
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
        tokenizer.add_special_tokens(self.special_tokens or ())
        eos_token = self.eos_token
        if eos_token is None and tokenizer.eos_token is None and self.special_tokens:
            eos_token = default_eos_token(self.special_tokens)
        if eos_token is not None:
            tokenizer = tokenizer.with_eos_token(eos_token)
        tokenizer.add_special_tokens(reserved_tokens(self.reserved or 0))
        return tokenizer


def report_new_pattern(old: Model, pretokenizer: Pretokenizer) -> None:
    new = with_pretokenizer(old, pretokenizer)
    tell(report_of_stranded(stranded_ids(old, new), new))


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
