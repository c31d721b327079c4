"""Auditing a vocabulary: tokens that are out of reach, unused, or look wrong."""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import regex

from ..api.tokenizer import Tokenizer
from ..base import _native
from ..base.arguments import items_of, thread_count, whole_number
from ..base.batches import batched
from ..corpus.countable import Countable, counts_of
from ..corpus.mixture import IN_PASSAGES
from ..corpus.uses import uses_of
from ..display.readable import readable
from ..editing.unreachable import unreachable_ids
from ..encoding.codec import encodable
from ..model.count_settings import CountSettings
from ..model.model import Model
from ..model.rule import MergingRule
from ..rules.merge_graph import ids_under, merges_by_token
from ..text.bans import NAMED_BANS
from ..text.splitters import RegexPattern
from ..text.unicode_scripts import COMMON, script_of

MIXED = "Mixed"
# Scripts that one language writes side by side in a word.
_WRITTEN_TOGETHER = ({"Han", "Hiragana", "Katakana"}, {"Han", "Hangul"}, {"Han", "Bopomofo"})
_LONGEST_WORD = 32  # Characters.

_PERSONAL = {
    "an address or a handle": r"@\w{3}",
    "a long number": r"\d(?:[.-]?\d){5}",
    "a user name or an identifier": r"^ ?(?=\w{14})\p{Ll}*+(?:\p{Lu}\p{Ll}++){3,}+$",
}
_BOILERPLATE = {
    "a repeated run": r"(\S{1,4}?)\1{5}",
    "a part of a link": r"(?i)^\W?(?:https?|www)\b|://|^\.(?:com|org|net|html?|php|aspx?|jpe?g|png)$",
    "markup": r"&(?:amp|nbsp|quot|gt|lt|#\d+);?$|</?[a-z]+>",
    "text in the wrong encoding": r"[ÃÂ][\x80-\xbf]|â€|\ufffd",
}


def _compiled(patterns: dict[str, str]) -> list[tuple[str, regex.Pattern[str]]]:
    return [(reason, regex.compile(pattern)) for reason, pattern in patterns.items()]


_PERSONAL_PATTERNS = _compiled(_PERSONAL)
_BOILERPLATE_PATTERNS = _compiled(_BOILERPLATE)


def scripts_in(text: str) -> set[str]:
    if text.isascii():
        return {"Latin"} if text.lower() != text.upper() else set()
    return set(map(script_of, text)) - {COMMON}


def script_of_token(scripts: set[str]) -> str:
    if len(scripts) <= 1:
        return next(iter(scripts), COMMON)
    return "Han" if any(scripts <= together for together in _WRITTEN_TOGETHER) else MIXED


def why_personal(text: str) -> str | None:
    return next((reason for reason, pattern in _PERSONAL_PATTERNS if pattern.search(text)), None)


def why_boilerplate(text: str) -> str | None:
    reason = next((reason for reason, pattern in _BOILERPLATE_PATTERNS if pattern.search(text)), None)
    return reason or ("very long" if len(text.strip()) > _LONGEST_WORD else None)


SELDOM_BELOW = 5
TITLES = {
    "unreachable": "cannot be reached",
    "unused": "never used by the text",
    "seldom": "seldom used by the text",
    "steps": "only steps towards others",
    "partial": "parts of characters",
    "mixed": "mix scripts",
    "personal": "look like personal data",
    "boilerplate": "look like boilerplate",
}
_PARTIAL = "Partial"
_NO_UTF8 = b"\xff"
_EXAMPLES = 4
_LONGEST_EXAMPLE = 24  # Characters.
_SCRIPTS_SHOWN = 8
_CHARACTERS_PER_CALL = 4_000_000
_ADDRESS = RegexPattern(f" ?{NAMED_BANS['email']}", 0)


class Finding(NamedTuple):
    """A token, and why it is listed. `uses` counts it in the text, if there is one."""

    id: int
    token: str
    reason: str
    uses: int | None


@dataclass(frozen=True)
class Audit:
    """What `audit` found. Print it for a summary.

    Attributes:
        vocab_size: how many ids the model has.
        findings: the tokens of each kind: "unreachable", "partial", "mixed", "personal" and "boilerplate", and
            given a text, "unused", "seldom" and "steps". A token may be of several kinds.
        scripts: each script's share of the ordinary tokens, the largest first. "Common" has no letters, and "Partial"
            holds a part of a character.
    """

    vocab_size: int
    findings: dict[str, list[Finding]]
    scripts: dict[str, float]

    def to_json(self) -> str:
        """Return all of it, with every token."""
        findings = {kind: [each._asdict() for each in listed] for kind, listed in self.findings.items()}
        return json.dumps({"vocab_size": self.vocab_size, "scripts": self.scripts, "findings": findings}, indent=2)

    def __str__(self) -> str:
        lines = [f"{self.vocab_size:,} tokens. {script_line(self)}", ""]
        lines += [f"{count:>8}  {title:<26} {examples}".rstrip() for title, count, examples in summary_rows(self)]
        if "unused" not in self.findings:
            lines += ["", "Give it a text to see which tokens go unused, or are only steps towards others."]
        return "\n".join(lines)


def script_line(result: Audit) -> str:
    shares = list(result.scripts.items())
    shown = [f"{script} {share:.1%}" for script, share in shares[:_SCRIPTS_SHOWN]]
    if others := shares[_SCRIPTS_SHOWN:]:
        shown.append(f"{len(others)} more {sum(share for _, share in others):.1%}")
    return f"By script: {', '.join(shown)}."


def summary_rows(result: Audit) -> Iterator[tuple[str, str, str]]:
    """Yield each kind's title, count and examples. Those come from all over its list."""
    for kind, listed in result.findings.items():
        places = dict.fromkeys(len(listed) * (2 * number + 1) // (2 * _EXAMPLES) for number in range(_EXAMPLES))
        tokens = [listed[place].token for place in places if listed]
        examples = (each if len(each) <= _LONGEST_EXAMPLE else f"{each[:_LONGEST_EXAMPLE]}…" for each in tokens)
        yield TITLES[kind], f"{len(listed):,}", "  ".join(f'"{each}"' for each in examples)


def audit(
    model: Tokenizer | str | os.PathLike[str],
    texts: Countable | None = None,
    *,
    seldom_below: int = SELDOM_BELOW,
    threads: int | None = None,
) -> Audit:
    """List the tokens that a language model would learn badly, or should not have. Special tokens are left out.

    Args:
        model: a `Tokenizer`, or whatever `Tokenizer.from_pretrained` takes.
        texts: documents like those that the model is to see. They are read once. Counts serve too, such as a
            `Corpus`, but do not show which tokens stand in e-mail addresses.
        seldom_below: a token with fewer uses is seldom used.
        threads: how many to use. By default, one for each core.

    Examples:
        >>> tokenizer = Tokenizer()
        >>> merges = tokenizer.train(["cat"], num_merges=2)
        >>> audit(tokenizer, ["cat"]).findings["steps"]
        [Finding(id=256, token='ca', reason='the text only passes through it', uses=0)]
    """
    seldom_below = whole_number("seldom_below", seldom_below, 1)
    if texts is None and seldom_below != SELDOM_BELOW:
        raise ValueError("seldom_below needs texts, in which to count the uses.")
    tokenizer = model if isinstance(model, Tokenizer) else Tokenizer.from_pretrained(model)
    inner = tokenizer.model
    reasons: dict[str, dict[int, str]] = {kind: {} for kind in TITLES}
    reasons["unreachable"] = unreachable_ids(inner)
    scripts = _judge_texts(inner, reasons)
    uses = None
    if texts is None:
        del reasons["unused"], reasons["seldom"], reasons["steps"]
    else:
        uses, in_addresses = _uses(tokenizer, texts, thread_count(threads))
        _judge_uses(inner, uses, in_addresses, seldom_below, reasons)

    def finding(token_id: int, reason: str) -> Finding:
        label = readable(inner.vocabulary.tokens[token_id], inner)
        return Finding(token_id, label, reason, None if uses is None else uses[token_id])

    findings = {kind: [finding(*each) for each in sorted(found.items())] for kind, found in reasons.items()}
    shares = {script: count / scripts.total() for script, count in scripts.most_common()}
    return Audit(tokenizer.vocab_size, findings, shares)


def _judge_texts(model: Model, reasons: dict[str, dict[int, str]]) -> Counter[str]:
    """Return how many tokens each script has."""
    counts: Counter[str] = Counter()
    own_scripts = model.settings.scripts
    base_ids = model.base_ids()
    for token, token_id in model.vocabulary.ids.items():
        restored = own_scripts.restorer.restore(token, unfinished=_NO_UTF8) if own_scripts else token
        is_partial = not _native.is_utf8(restored)
        if is_partial and token_id not in base_ids:
            reasons["partial"][token_id] = "it begins or ends inside a character"
        text = restored.decode(errors="ignore")
        scripts = scripts_in(text)
        script = script_of_token(scripts)
        counts[_PARTIAL if is_partial else script] += 1
        if script == MIXED:
            reasons["mixed"][token_id] = " and ".join(sorted(scripts))
        if reason := why_personal(text):
            reasons["personal"][token_id] = reason
        if reason := why_boilerplate(text):
            reasons["boilerplate"][token_id] = reason
    return counts


def _uses(tokenizer: Tokenizer, texts: Countable, threads: int) -> tuple[list[int], list[int]]:
    """Count each id in the texts, and in their e-mail addresses."""
    if isinstance(texts, Iterable) and not isinstance(texts, Mapping):
        documents = encodable(texts, [tokenizer.codec], IN_PASSAGES.safe_cut)
        return _uses_in_documents(tokenizer, items_of("texts", documents), threads)
    model = tokenizer.model
    counts = counts_of(texts, CountSettings.of(model), threads, progress=False)
    uses = uses_of(model, counts.unweighted or counts, "native", threads)
    return uses.astype(np.int64).tolist(), [0] * len(uses)


def _uses_in_documents(tokenizer: Tokenizer, texts: Iterator[str], threads: int) -> tuple[list[int], list[int]]:
    def counted(documents: Sequence[str]) -> np.ndarray:
        return np.bincount(tokenizer.encode_to_numpy(documents, threads=threads)[0], minlength=tokenizer.vocab_size)

    uses = counted([])
    in_addresses = counted([])
    for batch in batched(texts, _CHARACTERS_PER_CALL, lambda text: len(text) + 1 if isinstance(text, str) else 1):
        uses += counted(batch)
        in_addresses += counted([address for text in batch if "@" in text for address in _addresses_in(text)])
    return uses.tolist(), in_addresses.tolist()


def _addresses_in(text: str) -> list[str]:
    """The pattern is slow, so it sees only the lines that can match."""
    lines = (line for line in text.split("\n") if "@" in line)
    return [line[start:end] for line in lines for start, end in _ADDRESS.spans(line)]


def _judge_uses(
    model: Model, uses: list[int], in_addresses: list[int], seldom_below: int, reasons: dict[str, dict[int, str]]
) -> None:
    passed_through = _ids_under_used(model, uses) - model.base_ids()
    for token, token_id in model.vocabulary.ids.items():
        if len(token) > 2 and 2 * in_addresses[token_id] > uses[token_id]:
            reasons["personal"][token_id] = "the text has it mostly in e-mail addresses"
        if token_id in reasons["unreachable"] or uses[token_id] >= seldom_below:
            continue
        if uses[token_id]:
            reasons["seldom"][token_id] = f"it is used fewer than {seldom_below} times"
        elif token_id in passed_through:
            reasons["steps"][token_id] = "the text only passes through it"
        else:
            reasons["unused"][token_id] = "the text never makes it"


def _ids_under_used(model: Model, uses: list[int]) -> set[int]:
    merges = merges_by_token(model) if isinstance(model.rule, MergingRule) else {}
    return ids_under((token_id for token_id, count in enumerate(uses) if count), merges)
