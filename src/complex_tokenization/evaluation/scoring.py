"""Each token's log-probability under a language model, in the shape of OpenAI's `logprobs`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from ..api.logprobs import top_logprobs
from ..base.extras import import_extra
from .ngram import NgramModel
from .subjects import Subject

_IMPOSSIBLE = -9999.0  # JSON has no -inf, and this is what OpenAI writes.


def ngram_logits(subject: Subject, ids: list[int], documents: list[str], order: int) -> Iterator[Any]:
    model = NgramModel(*subject.encode(documents), subject.vocab_size, order)
    return (model.next_logprobs(ids[max(at - order, 0) : at]) for at in range(len(ids)))


def causal_logits(subject: Subject, ids: list[int], name: str) -> list[Any]:
    """The model's start token comes first. If it has none, nothing predicts the first token, whose row is None."""
    torch, transformers = import_extra("torch", "lm"), import_extra("transformers", "lm")
    transformers.logging.disable_progress_bar()
    try:
        model = transformers.AutoModelForCausalLM.from_pretrained(name, trust_remote_code=False).eval()
    except ValueError as error:
        if "trust_remote_code" not in str(error):
            raise
        raise ValueError(
            f"{name} needs code of its own, which this command never runs. Pass a model that transformers has built "
            "in, or --lm-text FILE instead."
        ) from None
    size = model.get_input_embeddings().num_embeddings
    if size < subject.vocab_size or size > 1.1 * subject.vocab_size + 512:
        raise ValueError(
            f"{name} has {size:,} tokens, and the tokenizer {subject.vocab_size:,}. Pass its own tokenizer."
        )
    start = [] if (bos := getattr(model.config, "bos_token_id", None)) is None or bos >= size else [bos]
    if len(inputs := start + ids[:-1]) > (most := getattr(model.config, "max_position_embeddings", len(inputs))):
        raise ValueError(f"The text has {len(ids):,} tokens, and {name} takes {most:,}. Score a shorter one.")
    with torch.no_grad():
        rows = list(model(torch.tensor([inputs])).logits[0]) if inputs else []
    return [*([] if start else [None]), *rows][: len(ids)]


def scores(subject: Subject, ids: list[int], rows: Iterable[Any], count: int, beyond: str) -> list[dict[str, Any]]:
    """`beyond` names the ids after the vocabulary's."""

    def entry(token_id: int, logprob: float | None) -> dict[str, Any]:
        is_known = token_id < subject.vocab_size
        data = subject.bytes_of(token_id) if is_known else None
        text = data.decode(errors="backslashreplace") if data else subject.label(token_id) if is_known else beyond
        return {"token": text, "logprob": logprob and max(logprob, _IMPOSSIBLE), "bytes": list(data) if data else None}

    content = []
    for token_id, row in zip(ids, rows, strict=True):
        top, logprob, _ = ([], None, None) if row is None else top_logprobs(row, count, token_id)
        content.append(entry(token_id, logprob) | {"top_logprobs": [entry(*each) for each in top]})
    return content
