"""The commands that judge a model: evaluate, score and audit."""

import json
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import typer

from ..base import replacing
from ..corpus.corpus import Corpus
from ..corpus.texts import Sources, Texts
from ..display.readable import printable
from ..storage.counts_file import is_counts_file
from ..storage.lookalikes import Output
from .models import MODEL_HELP, FamilyOption, ModelArgument, SourceOptions, print_table
from .options import Option, given
from .shared import ForceOption, ProgressOption, ReadingOptions, ThreadsOption, check_outputs, shows_progress

LmTextOption = Annotated[list[str] | None, Option("Text to fit the language model on.", "FILE...")]
OrderOption = Annotated[int, Option("The n of the n-gram model.", "N", min=1, max=16)]


def _transformer_option(text: str, metavar: str = "N") -> Option:
    return Option(f"For the transformer: {text}", metavar)


@dataclass(frozen=True)
class TransformerOptions:
    layers: Annotated[int | None, _transformer_option("its blocks.  [default: 2]")] = None
    width: Annotated[int | None, _transformer_option("the size of a token's vector.  [default: 96]")] = None
    context: Annotated[int | None, _transformer_option("how many tokens it sees.  [default: 64]")] = None
    passes: Annotated[int | None, _transformer_option("the most passes over the text.  [default: 20]")] = None
    batch_size: Annotated[int | None, _transformer_option("the contexts in a step.  [default: 16]")] = None
    learning_rate: Annotated[float | None, _transformer_option("AdamW's rate.  [default: 0.005]", "RATE")] = None
    decay_passes: Annotated[
        float | None, _transformer_option("the passes in which weight decay divides by e.  [default: 2]")
    ] = None
    seed: Annotated[int | None, _transformer_option("the seed.  [default: 0]")] = None
    device: Annotated[str | None, _transformer_option("torch's device.  [default: a GPU, if any]", "NAME")] = None


def evaluate(
    models: Annotated[list[str], typer.Argument(metavar="MODEL", help=MODEL_HELP)],
    text: Annotated[list[str], Option("Held-out text. Each file gets its own rows.", "FILE...")],
    reading: ReadingOptions,
    transformer: TransformerOptions,
    reference: Annotated[str | None, Option("Pair the files by line, with costs relative to this.", "FILE")] = None,
    family: FamilyOption = None,
    lm_text: LmTextOption = None,
    lm: Annotated[Literal["ngram", "transformer"], Option("The model that gives bits per byte.")] = "ngram",
    order: OrderOption = 5,
    compose: Annotated[bool, Option("Give the transformer composed embeddings.")] = False,
    progress: ProgressOption = None,
    json: Annotated[bool, Option("Print JSON.")] = False,
    csv: Annotated[bool, Option("Print CSV.")] = False,
    report: Annotated[Path | None, Option("Also write a page with charts.", "FILE.html")] = None,
    force: ForceOption = False,
) -> None:
    """Compare tokenizers on your languages."""
    from ..evaluation import TransformerLM, comparison
    from ..evaluation.report import cells, notes, short_names

    if json and csv:
        raise ValueError("Give only one of --json and --csv.")
    if reference is not None and reading.documents == "file":
        raise ValueError("--reference pairs the files by line, so it cannot go with --documents file. Leave one out.")
    if force and not report:
        raise ValueError("--force needs --report, as nothing else is written.")
    settings = given(transformer)
    if settings and lm != "transformer":
        raise ValueError(f"`{next(iter(settings))}` is for the transformer. Add --lm transformer.")
    check_outputs({Output.REPORT: report}, [*models, *text, *(lm_text or ())], force)
    with replacing(report) if report else nullcontext() as page:
        result = comparison.evaluate(
            models,
            reading.reader(text),
            reference=reference,
            lm_text=reading.reader(lm_text) if lm_text else None,
            family=family,
            order=order,
            lm=TransformerLM(**settings) if lm == "transformer" else lm,
            compose=compose,
            progress=shows_progress(progress),
        )
        if page:
            page.write(result.to_html().encode())
    if json or csv:
        print(result.to_json() if json else result.to_csv().rstrip("\n"))
        return
    print_table(cells(result.rows), left=2)
    print("", *notes(result.rows), sep="\n")
    for name, short in short_names(list(result.gini)).items():
        print(f"Gini coefficient of {short}: {result.gini[name]:.3f}")


def score(
    model: ModelArgument,
    text: Annotated[str, typer.Argument(metavar="TEXT", help="The text to score.")],
    reading: ReadingOptions,
    lm: Annotated[str | None, Option("A causal model of transformers that uses this tokenizer.", "NAME")] = None,
    family: FamilyOption = None,
    lm_text: LmTextOption = None,
    order: OrderOption = 5,
    top: Annotated[int, Option("How many of the likeliest tokens to show.", "N", min=0)] = 3,
    as_json: Annotated[bool, Option("Print JSON, shaped like OpenAI's logprobs.", flag="--json")] = False,
) -> None:
    """Show each token's log-probability under a language model."""
    from .. import evaluation

    documents = reading.reader(lm_text or ())  # Even of no file, so that its options are not ignored in silence.
    content = evaluation.score(
        model, text, lm=lm or None, lm_text=documents if lm_text else None, order=order, top=top, family=family
    )
    if as_json:
        print(json.dumps({"content": content}))
        return
    table = [["token", "logprob", "likeliest"]]
    for each in content:
        logprob = "" if each["logprob"] is None else f"{each['logprob']:7.3f}"
        others = [f"{_quoted(other['token'])} {other['logprob']:.2f}" for other in each["top_logprobs"]]
        table.append([_quoted(each["token"]), logprob, "  ".join(others)])
    print_table(table, left=3)


def _quoted(token: str) -> str:
    return f'"{printable(token)}"'


def audit(
    model: ModelArgument,
    source: SourceOptions,
    reading: ReadingOptions,
    text: Annotated[list[str] | None, Option("Text like what the model is to see, or counts.", "FILE...")] = None,
    seldom_below: Annotated[
        int | None, Option("A token with fewer uses is seldom used.  [default: 5]", "N", min=1)
    ] = None,
    json: Annotated[bool, Option("Print JSON, with every such token.")] = False,
    threads: ThreadsOption = None,
) -> None:
    """Find a vocabulary's doubtful tokens.

    It lists those that cannot be reached, that a text never or seldom uses, that are parts of characters, that mix
    scripts, or that look like personal data or boilerplate.
    """
    from ..evaluation import auditing

    if seldom_below and not text:
        raise ValueError("--seldom-below needs --text.")
    files = text or []
    if any(map(is_counts_file, files)):
        texts: Texts | Corpus = Sources(files, reading.checked())
    else:
        texts = reading.reader(files)  # Even of no file, so that its options are not ignored in silence.
    tokenizer = source.tokenizer(model)
    seldom_below = seldom_below or auditing.SELDOM_BELOW
    result = auditing.audit(tokenizer, texts if files else None, seldom_below=seldom_below, threads=threads)
    print(result.to_json() if json else result)
