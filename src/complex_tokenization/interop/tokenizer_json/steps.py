"""Reading the steps around a tokenizer.json's model: its normalizer, pre-tokenizer and post-processor."""

from ...text.splitters import Pretokenizer
from ..dialects import Step, flattened, only_cuts, splitter_of
from .records import UnsupportedError


def normalizer_name(step: Step | None) -> str | None:
    if not step:
        return None
    if step["type"] == "NFC":
        return "nfc"
    if step["type"] == "Sequence":
        names = [normalizer_name(inner) for inner in step["normalizers"]]
        return "nfc" if "nfc" in names else None
    raise UnsupportedError(f"its {step['type']} normalizer")


def pretokenizer_of(whole: Step | None) -> Pretokenizer:
    steps = list(flattened(whole)) if whole else []
    byte_level = None
    if steps and steps[-1]["type"] == "ByteLevel":
        byte_level = steps.pop()
    for step in steps:
        if not only_cuts(step):
            behavior = " with Removed" if "behavior" in step else ""
            raise UnsupportedError(f"its {step['type']} pre-tokenizer{behavior}")
    if byte_level is None:
        raise UnsupportedError("its lack of a last ByteLevel pre-tokenizer")
    if byte_level.get("add_prefix_space", True):
        raise UnsupportedError("its add_prefix_space, which changes the text")
    splitters: list[object] = [splitter_of(step) for step in steps]
    if byte_level.get("use_regex", True):
        splitters.append("gpt2")
    return Pretokenizer.of(splitters)


def template_step(step: Step | None) -> Step | None:
    """Return the step that adds special tokens around a text. Encoding leaves it out, and an export writes it back."""
    if not step or step["type"] == "ByteLevel":
        return None
    if step["type"] == "TemplateProcessing":
        return step
    if step["type"] != "Sequence":
        raise UnsupportedError(f"its {step['type']} post-processor")
    for inner in step["processors"]:
        template = template_step(inner)
        if template:
            return template
    return None
