"""add_prefix_space. ByteLevel's own option would put a space before every word that a Split has cut."""

from ..dialects import Step, flattened


def with_prefix_space(pre_tokenizer: Step | None, space: str) -> Step:
    """`space` is what the normalizer has made of a space."""
    prefix = {"type": "Metaspace", "replacement": space, "prepend_scheme": "always", "split": False}
    return {"type": "Sequence", "pretokenizers": [prefix, *flattened(pre_tokenizer)]}


def has_prefix_space(pre_tokenizer: Step | None) -> bool:
    is_sequence = bool(pre_tokenizer and pre_tokenizer["type"] == "Sequence")
    first = flattened(pre_tokenizer)[:1]
    return is_sequence and any(step["type"] == "Metaspace" and step.get("replacement") in (" ", "Ġ") for step in first)
