"""Log-probabilities of a text under an n-gram or a pretrained model."""

from collections.abc import Iterable, Iterator
from typing import Any

from ..api.logprobs import top_logprobs
from ..base import _native, import_extra, items_of
from ..embeddings.features import rows_fit
from .ngram import DEFAULT_ORDER, NgramModel, warn_of_unused_order
from .subjects import Subject, encodable_by, subjects_of

_IMPOSSIBLE = -9999.0  # JSON has no -inf, and this is what OpenAI writes.
_ENOUGH_STARTS = 100


def score(
    model: Any,
    text: str,
    *,
    lm: str | None = None,
    lm_text: Iterable[str] | None = None,
    order: int = DEFAULT_ORDER,
    top: int = 3,
    family: str | None = None,
) -> list[dict[str, Any]]:
    """Return a dict for each token of the text, with its log-probability and the `top` likeliest in its place.

    Args:
        model: a `Tokenizer`, or whatever `Tokenizer.from_pretrained` takes, with its `family` if it is a rank file.
        lm: the name or folder of a causal model of transformers that uses this tokenizer.
        lm_text: in its place, documents to fit an n-gram model of this `order` on.
    """
    if (lm is None) == (lm_text is None):
        raise ValueError("Give one language model: `lm_text` to fit an n-gram model on, or `lm`.")
    _native.to_utf8(text)
    [subject] = subjects_of([model], family)
    ids = subject.encode([text])[0].tolist()
    if lm is not None:
        warn_of_unused_order(order)
        return _scores(subject, ids, _causal_logits(subject, ids, lm), top, "<unused>")
    documents = list(items_of("lm_text", encodable_by([subject], lm_text or ())))
    return _scores(subject, ids, _ngram_logits(subject, ids, documents, order), top, "<end>")


def _ngram_logits(subject: Subject, ids: list[int], documents: list[str], order: int) -> Iterator[Any]:
    model = NgramModel(*subject.encode(documents), subject.vocab_size, order)
    before = []
    # A few whole files do not teach how a document starts, so the text is then scored after a line end.
    if len(documents) < _ENOUGH_STARTS and any("\n" in document for document in documents):
        before = subject.encode(["\n"])[0][-1:].tolist()
    ids = before + ids
    return (model.next_logprobs(ids[max(at - order, 0) : at]) for at in range(len(before), len(ids)))


def _causal_logits(subject: Subject, ids: list[int], name: str) -> list[Any]:
    """The model's start token comes first. If it has none, nothing predicts the first token, whose row is None."""
    torch = import_extra("torch", "lm")
    model = causal_model(name, "Pass a causal model that transformers has built in, or `lm_text` instead.")
    size = model.get_input_embeddings().num_embeddings
    if not rows_fit(size, subject.vocab_size):
        raise ValueError(f"{name} has {size:,} tokens, and the tokenizer {subject.vocab_size:,}. Pass its own.")
    start_id = getattr(model.config, "bos_token_id", None)
    has_start = start_id is not None and start_id < size
    inputs = [start_id, *ids[:-1]] if has_start else ids[:-1]
    most = getattr(model.config, "max_position_embeddings", len(inputs))
    if len(inputs) > most:
        raise ValueError(f"The text has {len(ids):,} tokens, and {name} takes {most:,}. Score a shorter one.")
    rows = [] if has_start else [None]
    if inputs:
        with torch.no_grad():
            rows += list(model(torch.tensor([inputs])).logits[0])
    return rows[: len(ids)]


def _scores(subject: Subject, ids: list[int], rows: Iterable[Any], count: int, beyond: str) -> list[dict[str, Any]]:
    """`beyond` names the ids after the vocabulary's."""

    def entry(token_id: int, logprob: float | None) -> dict[str, Any]:
        if logprob is not None:
            logprob = max(logprob, _IMPOSSIBLE)
        if token_id >= subject.vocab_size:
            return {"token": beyond, "logprob": logprob, "bytes": None}
        data = subject.bytes_of(token_id)
        if not data:
            return {"token": subject.label(token_id), "logprob": logprob, "bytes": None}
        return {"token": data.decode(errors="backslashreplace"), "logprob": logprob, "bytes": list(data)}

    content = []
    for token_id, row in zip(ids, rows, strict=True):
        top, logprob, _ = ([], None, None) if row is None else top_logprobs(row, count, token_id)
        content.append(entry(token_id, logprob) | {"top_logprobs": [entry(*each) for each in top]})
    return content


def check_is_causal(name: str, remedy: str, **place: Any) -> None:
    """It reads only the configuration. `place` may hold a revision and a subfolder."""
    transformers = import_extra("transformers", "lm")
    configuration = _opened(transformers.AutoConfig, name, remedy, place)
    # transformers would load these as causal models too, and their logits would mean nothing.
    is_masked = type(configuration) in transformers.MODEL_FOR_MASKED_LM_MAPPING
    is_encoder = is_masked and not getattr(configuration, "is_decoder", False)
    has_causal_class = type(configuration) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
    if configuration.is_encoder_decoder or is_encoder or not has_causal_class:
        raise ValueError(f"{name} is no causal model, so it does not predict a text token by token. {remedy}")


def causal_model(name: str, remedy: str, dtype: Any = "auto", **place: Any) -> Any:
    check_is_causal(name, remedy, **place)
    transformers = import_extra("transformers", "lm")
    had_bars = transformers.logging.is_progress_bar_enabled()
    transformers.logging.disable_progress_bar()
    try:
        options = {**place, "dtype": dtype, "output_loading_info": True}
        model, report = _opened(transformers.AutoModelForCausalLM, name, remedy, options)
    finally:
        if had_bars:
            transformers.logging.enable_progress_bar()
    if report["missing_keys"]:  # transformers would fill them with random numbers.
        raise ValueError(f"{name} lacks {min(report['missing_keys'])}, so it cannot predict a text. {remedy}")
    return model.eval()


def _opened(auto_class: Any, name: str, remedy: str, options: dict[str, Any]) -> Any:
    try:
        return auto_class.from_pretrained(name, trust_remote_code=False, **options)
    except ValueError as error:
        if "trust_remote_code" not in str(error):
            raise
        raise ValueError(f"{name} needs code of its own, which this package never runs. {remedy}") from None
