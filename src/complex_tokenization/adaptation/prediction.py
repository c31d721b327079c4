"""Bits per byte under a pretrained model. Unlike the rest of adapting, this loads the model whole."""

from collections.abc import Iterable
from math import log
from typing import Any

from ..base.extras import import_extra
from ..evaluation.pretrained import causal_model, check_is_causal
from ..interop.folders import Folder, HubFolder

_CONTEXT = 512
_REMEDY = "Leave --bits-per-byte (bits_per_byte) out. Adapting works without running the model."


def check_loadable(folder: Folder) -> None:
    """So that a refusal costs no adapting."""
    import_extra("torch", "lm")
    check_is_causal(remedy=_REMEDY, **_place_of(folder))


def loaded_model(source: Folder | str) -> Any:
    torch = import_extra("torch", "lm")
    has_gpu = torch.cuda.is_available()
    model = causal_model(remedy=_REMEDY, dtype="auto" if has_gpu else torch.float32, **_place_of(source))
    return model.to("cuda" if has_gpu else "cpu")


def _place_of(source: Folder | str) -> dict[str, Any]:
    if isinstance(source, HubFolder):
        return {"name": source.repository, "revision": source.revision, "subfolder": source.subfolder or ""}
    return {"name": str(source)}


def bits_of(model: Any, documents: Iterable[list[int]], start_id: int) -> float:
    """Each document follows the start token, and a long one is taken in windows."""
    torch = import_extra("torch", "lm")
    context = min(getattr(model.config, "max_position_embeddings", _CONTEXT), _CONTEXT)
    nats = 0.0
    with torch.inference_mode():
        for document in documents:
            ids = torch.tensor([start_id, *document], device=model.device)
            for start in range(0, len(document), context):
                window = ids[start : start + context + 1]
                logits = model(window[None, :-1]).logits[0].float()
                nats += torch.nn.functional.cross_entropy(logits, window[1:], reduction="sum").item()
    return nats / log(2)
