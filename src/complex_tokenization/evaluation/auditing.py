"""Auditing a vocabulary: tokens that are out of reach, unused, or look wrong."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import regex

from ..api.tokenizer import Tokenizer
from ..base import StrPath, _native, batched, items_of, thread_count, whole_number
from ..corpus.corpus import Corpus, token_frequencies
from ..corpus.texts import IN_PASSAGES, Mixture, Sources, Texts, counts_of
from ..display.readable import readable
from ..editing.unreachable import unreachable_ids
from ..encoding.codec import encodable
from ..models import CountSettings, Model, ids_under
from ..text import COMMON, NAMED_BANS, RegexPattern, script_of

SELDOM_BELOW = 5

_TITLES = {
    "unreachable": "cannot be reached",
    "unused": "never used by the text",
    "seldom": "seldom used by the text",
    "steps": "only steps towards others",
    "partial": "parts of characters",
    "mixed": "mix scripts",
    "personal": "look like personal data",
    "boilerplate": "look like boilerplate",
}
# Each row has a kind, a reason and a pattern. Of one kind, the first that matches gives the reason.
_SUSPECT = [
    ("personal", "an address or a handle", r"@\w{3}"),
    ("personal", "a long number", r"\d(?:[.-]?\d){5}"),
    ("personal", "a user name or an identifier", r"^ ?(?=\w{14})\p{Ll}*+(?:\p{Lu}\p{Ll}++){3,}+$"),
    ("boilerplate", "a repeated run", r"(\S{1,4}?)\1{5}"),
    ("boilerplate", "a part of a link", r"(?i)^\W?(?:https?|www)\b|://|^\.(?:com|org|net|html?|php|aspx?|jpe?g|png)$"),
    ("boilerplate", "markup", r"&(?:amp|nbsp|quot|gt|lt|#\d+);?$|</?[a-z]+>"),
    ("boilerplate", "text in the wrong encoding", r"[ÃÂ][\x80-\xbf]|â€|\ufffd"),
]
# Scripts that one language writes side by side in a word.
_WRITTEN_TOGETHER = ({"Han", "Hiragana", "Katakana"}, {"Han", "Hangul"}, {"Han", "Bopomofo"})
_ADDRESS = RegexPattern(f" ?{NAMED_BANS['email']}", 0)
_LONGEST_WORD = 32  # Characters, like the next two.
_LONGEST_EXAMPLE = 24
_CHARACTERS_PER_CALL = 4_000_000
_EXAMPLES = 4
_SCRIPTS_SHOWN = 8

Reasons = dict[str, dict[int, str]]  # By kind, and then by id.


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


def summary_rows(result: Audit) -> Iterator[list[str]]:
    """Yield each kind's title, count and examples. Those come from all over its list."""
    for kind, listed in result.findings.items():
        indices = dict.fromkeys(len(listed) * (2 * number + 1) // (2 * _EXAMPLES) for number in range(_EXAMPLES))
        tokens = [listed[index].token for index in indices if listed]
        examples = (each if len(each) <= _LONGEST_EXAMPLE else f"{each[:_LONGEST_EXAMPLE]}…" for each in tokens)
        yield [_TITLES[kind], f"{len(listed):,}", "  ".join(f'"{each}"' for each in examples)]


def audit(
    model: Tokenizer | StrPath,
    texts: Texts | Corpus | None = None,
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
        raise ValueError("`seldom_below` needs texts, in which to count the uses.")
    tokenizer = model if isinstance(model, Tokenizer) else Tokenizer.from_pretrained(model)
    inner = tokenizer.model
    reasons: Reasons = {kind: {} for kind in _TITLES}
    reasons["unreachable"] = unreachable_ids(inner)
    scripts = _judge_tokens(inner, reasons)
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


def _judge_tokens(model: Model, reasons: Reasons) -> Counter[str]:
    """Add what each token's own text shows, and return how many tokens each script has."""
    counts: Counter[str] = Counter()
    own_scripts = model.settings.scripts
    base_ids = model.base_ids()
    suspect = [(kind, reason, regex.compile(pattern)) for kind, reason, pattern in _SUSPECT]
    for token, token_id in model.vocabulary.ids.items():
        restored = own_scripts.restorer.restore(token, unfinished=b"\xff") if own_scripts else token
        is_partial = not _native.is_utf8(restored)  # So an unfinished spelling is partial too.
        if is_partial and token_id not in base_ids:
            reasons["partial"][token_id] = "it begins or ends inside a character"
        text = restored.decode(errors="ignore")
        scripts = _scripts_in(text)
        if len(scripts) <= 1:
            script = next(iter(scripts), COMMON)
        elif any(scripts <= together for together in _WRITTEN_TOGETHER):
            script = "Han"
        else:
            script = "Mixed"
            reasons["mixed"][token_id] = " and ".join(sorted(scripts))
        counts["Partial" if is_partial else script] += 1
        for kind, reason, pattern in suspect:
            if pattern.search(text):
                reasons[kind].setdefault(token_id, reason)
        if len(text.strip()) > _LONGEST_WORD:
            reasons["boilerplate"].setdefault(token_id, "very long")
    return counts


def _scripts_in(text: str) -> set[str]:
    if text.isascii():
        return {"Latin"} if text.lower() != text.upper() else set()
    return set(map(script_of, text)) - {COMMON}


def _uses(tokenizer: Tokenizer, texts: Texts | Corpus, threads: int) -> tuple[list[int], list[int]]:
    """Count each id in the texts, and in their e-mail addresses."""
    if isinstance(texts, Corpus | Mixture | Sources | Mapping):
        counts = counts_of(texts, CountSettings.of(tokenizer.model), threads, progress=False)
        uses = token_frequencies(tokenizer.model, counts.unweighted or counts, "native", threads)
        return uses.astype(np.int64).tolist(), [0] * len(uses)

    def counted(documents: Sequence[str]) -> np.ndarray:
        return np.bincount(tokenizer.encode_to_numpy(documents, threads=threads)[0], minlength=tokenizer.vocab_size)

    uses = counted([])
    in_addresses = counted([])
    documents = items_of("texts", encodable(texts, [tokenizer.codec], IN_PASSAGES.safe_cut))
    for batch in batched(documents, _CHARACTERS_PER_CALL, lambda text: len(text) + 1 if isinstance(text, str) else 1):
        uses += counted(batch)
        in_addresses += counted([address for text in batch if "@" in text for address in _addresses_in(text)])
    return uses.tolist(), in_addresses.tolist()


def _addresses_in(text: str) -> list[str]:
    """The pattern is slow, so it sees only the lines that can match."""
    lines = (line for line in text.split("\n") if "@" in line)
    return [line[start:end] for line in lines for start, end in _ADDRESS.spans(line)]


def _judge_uses(model: Model, uses: list[int], in_addresses: list[int], seldom_below: int, reasons: Reasons) -> None:
    merges = model.rule.merges_by_token(model)
    used = (token_id for token_id, count in enumerate(uses) if count)
    passed_through = ids_under(used, merges) - model.base_ids()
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
