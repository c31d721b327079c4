"""Bits per byte under a pretrained model. Unlike the rest of adapting, this loads the model whole."""

from collections.abc import Iterable
from math import log
from typing import Any

from ..base.extras import import_extra
from ..evaluation.pretrained import pretrained
from ..interop.folders import Folder, HubFolder

_CONTEXT = 512
_REMEDY = "Leave --bits-per-byte (bits_per_byte) out. Adapting works without running the model."


def check_loadable(folder: Folder) -> None:
    """It reads only the configuration, so that a refusal costs no adapting."""
    import_extra("torch", "lm")
    _opened("AutoConfig", folder)


def _opened(auto_class: str, source: Folder | str, **options: Any) -> Any:
    if isinstance(source, HubFolder):
        options |= {"revision": source.revision, "subfolder": source.subfolder or ""}
        return pretrained(auto_class, source.repository, _REMEDY, **options)
    return pretrained(auto_class, str(source), _REMEDY, **options)


def loaded_model(source: Folder | str) -> Any:
    torch = import_extra("torch", "lm")
    has_gpu = torch.cuda.is_available()
    dtype = "auto" if has_gpu else torch.float32
    model = _opened("AutoModelForCausalLM", source, dtype=dtype)
    return model.to("cuda" if has_gpu else "cpu").eval()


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
