"""Several tokenizers on several texts."""

import csv
import io
import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from math import log
from pathlib import PurePath
from typing import Any

from ..base import StrPath, flag, import_extra, items_of, one_of, redacted, replacing
from ..display.readable import printable
from ..reading.reader import Inputs, Reader
from ..training.parity import in_lines
from .metrics import BITS_PER_LOST_BYTE, RENYI_ALPHA, Text, gini, measure
from .ngram import DEFAULT_ORDER, NgramModel, warn_of_unused_order
from .report import Rows, page
from .subjects import Subject, encodable_by, subjects_of
from .transformer_lm import TransformerLM, split_off_development


@dataclass(frozen=True)
class Evaluation:
    """`rows` has a dict for each model on each text. `gini` has each model's inequality of cost, on aligned texts."""

    rows: list[dict[str, Any]]
    gini: dict[str, float]
    _subjects: dict[str, Subject] = field(repr=False)
    _texts: list[Text] = field(repr=False)

    def to_json(self) -> str:
        """Return the rows and the Gini coefficients as JSON."""
        return json.dumps({"renyi_alpha": RENYI_ALPHA, "rows": self.rows, "gini": self.gini}, indent=2)

    def to_csv(self) -> str:
        """Return the rows as CSV."""
        rows = [row | {"gini": self.gini[row["model"]]} for row in self.rows] if self.gini else self.rows
        text = io.StringIO()
        writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(row | {key: _inert(str(row[key])) for key in ("model", "text")} for row in rows)
        return text.getvalue()

    def to_html(self) -> str:
        """Return one page that needs no other file."""
        return page(self.rows, self.gini, self._subjects, self._texts)

    def write_report(self, path: StrPath) -> None:
        """Write the page of `to_html`."""
        with replacing(path) as file:
            file.write(self.to_html().encode())


def evaluate(
    models: Iterable[Any] | Mapping[str, Any],
    texts: Iterable[StrPath] | Mapping[str, Iterable[str]] | Reader,
    *,
    reference: StrPath | None = None,
    lm_text: Iterable[str] | None = None,
    order: int = DEFAULT_ORDER,
    lm: str | TransformerLM = "ngram",
    compose: bool = False,
    progress: bool = False,
    family: str | None = None,
) -> Evaluation:
    """Compare tokenizers, text by text. The texts are held in memory.

    Args:
        models: `Tokenizer`s, whatever `Tokenizer.from_pretrained` takes, or a mapping from names to those.
        texts: files, folders or globs, or a `Reader`, each file on its own; or a mapping from names to documents.
        reference: if the texts are line-aligned translations, the one that costs are relative to. Text files are
            then read by lines, those of `lm_text` too.
        lm_text: documents to fit a language model on, for bits per byte.
        lm: that model: "ngram", of this `order`, or "transformer", or a `TransformerLM` with other settings.
        compose: whether the transformer has composed embeddings.
        progress: whether to show the transformer's training.
        family: that of the rank files among the models.

    Examples:
        >>> result = evaluate({"bytes": Tokenizer()}, {"en": ["peace"], "he": ["שלום"]}, reference="en")
        >>> [row["relative_cost"] for row in result.rows]
        [1.0, 1.6]
    """
    transformer = _transformer_of(lm, order, flag("compose", compose), lm_text is not None)
    if lm_text is None:
        warn_of_unused_order(order)
    if not isinstance(texts, Mapping):
        texts = _by_file(texts if isinstance(texts, Inputs) else Reader(texts))
    if reference is not None:
        texts = {name: in_lines(documents) for name, documents in texts.items()}
        lm_text = None if lm_text is None else in_lines(lm_text)  # It must learn the kind of document that it judges.
    named = _named(models)
    subjects = dict(zip(named, subjects_of(named.values(), family), strict=True))
    if not subjects or not texts:
        raise ValueError("Give at least one model and one text.")
    read = partial(encodable_by, subjects.values())
    loaded = [Text(name, items_of("Each of texts", read(documents))) for name, documents in texts.items()]
    base = None if reference is None else _reference_among(loaded, redacted(os.fspath(reference)))
    training = None if lm_text is None else Text("lm_text", items_of("lm_text", read(lm_text)))
    rows, inequality = [], {}
    for name, subject in subjects.items():
        figures: Rows = [{"model": name, "text": text.name, **measure(subject, text)} for text in loaded]
        if training:
            judge: Any
            if transformer:
                from .network import TrainedTransformer

                documents, development = split_off_development(training)
                judge = TrainedTransformer(transformer, subject.vocab_size, subject.features() if compose else None)
                judge.fit(subject.encode(documents), subject.encode(development), printable(name), progress)
            else:
                judge = NgramModel(*subject.encode(training.documents), subject.vocab_size, order)
            for row, text in zip(figures, loaded, strict=True):
                bits = judge.nats(subject.encode(text.documents)) / log(2)
                row["bits_per_byte"] = bits / text.bytes + BITS_PER_LOST_BYTE * row["lost_text"]
                if transformer:
                    row["best_pass"] = judge.best_pass
            del judge  # Or it would still take memory while the next one is fitted.
        if base is not None:
            for row in figures:
                row["relative_cost"] = row["tokens"] / max(figures[base]["tokens"], 1)
            inequality[name] = gini([row["tokens"] for row in figures])
        rows += figures
    return Evaluation(rows, inequality, subjects, loaded)


def _transformer_of(lm: str | TransformerLM, order: int, compose: bool, has_text: bool) -> TransformerLM | None:
    if not isinstance(lm, TransformerLM) and one_of("lm", lm, ("ngram", "transformer")) == "ngram":
        if compose:
            raise ValueError("Only a transformer has embeddings to compose. Add `lm='transformer'`.")
        return None
    if not has_text:
        raise ValueError("The transformer needs text to train on. Give it as `lm_text`.")
    if order != DEFAULT_ORDER:
        raise ValueError("`order` belongs to the n-gram model. Leave it out with a transformer.")
    import_extra("torch", "lm")
    return lm if isinstance(lm, TransformerLM) else TransformerLM()


def _by_file(inputs: Inputs) -> dict[str, Inputs]:
    """URLs that differ only in their secrets have one name, so the later ones get a number."""
    named: dict[str, Inputs] = {}
    for number, file in enumerate(dict.fromkeys(inputs.files), start=1):
        named[f"{file.name} ({number})" if file.name in named else file.name] = Inputs([file], inputs.options)
    return named


def _named(models: Iterable[Any] | Mapping[str, Any]) -> Mapping[str, Any]:
    if isinstance(models, Mapping):
        return models
    named: dict[str, Any] = {}
    for number, model in enumerate(items_of("models", models), start=1):
        name = redacted(str(model)) if isinstance(model, str | os.PathLike) else f"{number}: {model!r}"
        is_taken = name in named and str(named[name]) != str(model)  # By a URL that differs only in its secrets.
        named[f"{name} ({number})" if is_taken else name] = model
    return named


def _reference_among(texts: list[Text], reference: str) -> int:
    names = [text.name for text in texts]
    by_path = [index for index, name in enumerate(names) if os.path.realpath(name) == os.path.realpath(reference)]
    by_stem = [index for index, name in enumerate(names) if PurePath(name).name.partition(".")[0] == reference]
    found = by_path or by_stem
    if len(found) != 1:
        raise ValueError(f"The reference {reference!r} must be exactly one of the texts: {', '.join(names[:30])}.")
    base = texts[found[0]]
    for text in texts:
        if text.document_count != base.document_count:
            lengths = f"{text.name} has {text.document_count:,} lines and {base.name} has {base.document_count:,}"
            raise ValueError(f"{lengths}, so they are not aligned. Leave `reference` out, or pass translations.")
    return found[0]


def _inert(cell: str) -> str:
    """Keep a spreadsheet from running a name as a formula."""
    text = printable(cell)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
