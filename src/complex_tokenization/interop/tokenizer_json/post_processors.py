"""A tokenizer.json's post-processor, both ways. Our encoding leaves it out, and an export writes it back."""

import msgspec

from ...model.roles import Roles, Slot, Slots, Template, TemplateToken, Trimming
from ..dialects import Step, flattened
from ..protocol import UnsupportedError


def roles_of(whole: Step | None) -> Roles:
    """Raise msgspec.ValidationError for a step with wrong values."""
    templates = []
    trimming = None
    for step in flattened(whole, "processors"):
        is_roberta = step["type"] == "RobertaProcessing"
        if step["type"] == "TemplateProcessing":
            templates.append(msgspec.convert(step, Template))
            continue
        if is_roberta:
            start, end = msgspec.convert([step["cls"], step["sep"]], list[tuple[str, int]])
            templates.append(_roberta_template(start, end))
        elif step["type"] != "ByteLevel":
            raise UnsupportedError(f"its {step['type']} post-processor")
        if step.get("trim_offsets", True):
            trimming = Trimming(bool(step.get("add_prefix_space", True)), is_roberta)
    if len(templates) > 1:
        raise UnsupportedError("its several post-processors that add tokens")
    return Roles(post_processor=templates[0] if templates else None, trimming=trimming)


def step_of(roles: Roles) -> object:
    template = roles.post_processor
    trimming = roles.trimming
    if trimming is None:
        return template
    options = {"add_prefix_space": trimming.add_prefix_space, "trim_offsets": True}
    if template is None:
        return {"type": "ByteLevel", **options, "use_regex": True}
    tokens = [(text, token.ids[0]) for text, token in template.special_tokens.items() if token.ids]
    if trimming.is_roberta and tokens and template == _roberta_template(tokens[0], tokens[-1]):
        return {"type": "RobertaProcessing", "sep": tokens[-1], "cls": tokens[0], **options}
    return {"type": "Sequence", "processors": [{"type": "ByteLevel", **options, "use_regex": True}, template]}


def _roberta_template(start: tuple[str, int], end: tuple[str, int]) -> Template:
    tokens = {text: TemplateToken(id=text, ids=[token_id], tokens=[text]) for text, token_id in (start, end)}
    opening: Slots = [{"SpecialToken": Slot(start[0], 0)}]
    closing: Slots = [{"SpecialToken": Slot(end[0], 0)}]
    single: Slots = [*opening, {"Sequence": Slot("A", 0)}, *closing]
    return Template("TemplateProcessing", single, [*single, *closing, {"Sequence": Slot("B", 0)}, *closing], tokens)
