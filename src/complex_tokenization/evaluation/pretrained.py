"""Opening a causal model of transformers, without ever running code that comes with it."""

from __future__ import annotations

from typing import Any

from ..base.extras import import_extra


def check_is_causal(name: str, remedy: str, **place: Any) -> None:
    """It reads only the configuration. `place` may hold a revision and a subfolder."""
    transformers = import_extra("transformers", "lm")
    configuration = _opened(transformers.AutoConfig, name, remedy, place)
    # transformers would load these as causal models too, and their logits would mean nothing.
    is_masked = type(configuration) in transformers.MODEL_FOR_MASKED_LM_MAPPING
    if configuration.is_encoder_decoder or (is_masked and not getattr(configuration, "is_decoder", False)):
        raise ValueError(f"{name} is no causal model, so it does not predict a text token by token. {remedy}")


def causal_model(name: str, remedy: str, dtype: Any = "auto", **place: Any) -> Any:
    check_is_causal(name, remedy, **place)
    transformers = import_extra("transformers", "lm")
    had_bars = transformers.logging.is_progress_bar_enabled()
    transformers.logging.disable_progress_bar()
    try:
        return _opened(transformers.AutoModelForCausalLM, name, remedy, {**place, "dtype": dtype}).eval()
    finally:
        if had_bars:
            transformers.logging.enable_progress_bar()


def _opened(auto_class: Any, name: str, remedy: str, options: dict[str, Any]) -> Any:
    try:
        return auto_class.from_pretrained(name, trust_remote_code=False, **options)
    except ValueError as error:
        if "trust_remote_code" not in str(error):
            raise
        raise ValueError(f"{name} needs code of its own, which this command never runs. {remedy}") from None
