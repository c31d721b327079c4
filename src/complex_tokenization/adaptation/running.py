"""Running a model, which loads it whole: what a text costs under a causal one, and what that writes."""

import gc
from collections.abc import Mapping, Sequence
from math import log
from typing import Any

from ..api.tokenizer import Tokenizer
from ..base import import_extra
from ..chats.templates import templates_of
from ..evaluation.scoring import causal_model, check_is_causal
from ..interop.side_files import Fields, json_of
from ..interop.sources import Folder, place_of
from .architecture import quiet_transformers

_CONTEXT = 512
_PROMPTS_AT_ONCE = 64
# The defaults of transformers, whatever the model's own settings are.
_SAMPLING = {"num_beams": 1, "top_k": 50, "top_p": 1.0, "temperature": 1.0, "repetition_penalty": 1.0}
_REMEDY = "Leave `fit` and `bits_per_byte` out. Adapting works without running the model."


def check_loadable(folder: Folder) -> None:
    """So that a refusal costs no adapting."""
    import_extra("torch", "lm")
    check_is_causal(remedy=_REMEDY, **place_of(folder))


def is_loadable(folder: Folder) -> bool:
    try:
        check_loadable(folder)
    except ValueError:
        return False
    return True


def is_masked_model(folder: Folder) -> bool:
    """It has the head that tells hidden tokens, and no decoder."""
    fields = json_of(folder, "config.json", Fields)
    has_head = any(head in str(fields.get("architectures")) for head in ("ForMaskedLM", "ForPreTraining"))
    return has_head and not fields.get("is_decoder") and not fields.get("is_encoder_decoder")


def device_and_dtype() -> tuple[str, Any]:
    """Without instructions for it, bfloat16 is slower than float32."""
    torch = import_extra("torch", "lm")
    if torch.cuda.is_available():
        return "cuda", torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float32
    has_bfloat16 = any(map(torch.cpu.get_capabilities().get, ("avx512_bf16", "amx_bf16")))
    return "cpu", torch.bfloat16 if has_bfloat16 else torch.float32


def loaded_model(source: Folder | str, is_masked: bool = False) -> Any:
    gc.collect()  # The last model may still hold the memory that this one needs.
    device, dtype = device_and_dtype()
    place = place_of(source)
    if not is_masked:
        return causal_model(remedy=_REMEDY, dtype=dtype, **place).to(device)
    with quiet_transformers() as transformers:
        options = {"dtype": dtype, "trust_remote_code": False, "output_loading_info": True}
        model, report = transformers.AutoModelForMaskedLM.from_pretrained(place.pop("name"), **options, **place)
    if report["missing_keys"]:
        raise ValueError(f"The weights lack {min(report['missing_keys'])}, which fitting needs. Leave `fit` out.")
    return model.to(device)


def start_id_of(tokenizer: Tokenizer) -> int:
    roles = tokenizer.model.roles
    return tokenizer.special_tokens.get(roles.bos_token or roles.eos_token or "") or 0


def context_of(model: Any) -> int:
    """Return how many tokens to give the model at most."""
    positions = getattr(model.config.get_text_config(), "max_position_embeddings", None) or _CONTEXT
    return min(positions, _CONTEXT) if positions > 0 else _CONTEXT


def bits_per_byte(model: Any, tokenizer: Tokenizer, texts: Sequence[str]) -> float:
    """Each text follows the start token, and so does each further window of a long one."""
    torch = import_extra("torch", "lm")
    context = context_of(model)
    nats = 0.0
    with torch.inference_mode():
        for ids in tokenizer.encode_batch(texts, allowed_special="all"):
            for start in range(0, len(ids), context):
                window = torch.tensor([start_id_of(tokenizer), *ids[start : start + context]], device=model.device)
                logits = model(window[None, :-1], use_cache=False).logits[0].float()
                nats += torch.nn.functional.cross_entropy(logits, window[1:], reduction="sum").item()
    return nats / log(2) / sum(len(text.encode()) for text in texts)


def bits_of_samples(model: Any, tokenizer: Tokenizer, samples: Mapping[str, Sequence[str]]) -> dict[str, float]:
    return {name: bits_per_byte(model, tokenizer, sample) for name, sample in samples.items()}


def continued(model: Any, tokenizer: Tokenizer, prompts: Sequence[list[int]], tokens: int) -> list[list[int]]:
    """Sample what follows each prompt, up to its end token. The prompts must be of one length."""
    torch = import_extra("torch", "lm")
    named_ends = model.generation_config.eos_token_id
    end_ids = named_ends if isinstance(named_ends, list) else [named_ends]
    padding_ids = list(range(tokenizer.vocab_size, len(model.get_input_embeddings().weight)))
    options = _SAMPLING | {"do_sample": True, "suppress_tokens": padding_ids or None}
    continuations = []
    for first in range(0, len(prompts), _PROMPTS_AT_ONCE):
        inputs = torch.tensor(prompts[first : first + _PROMPTS_AT_ONCE], device=model.device)
        steps = max(min(tokens, context_of(model) - inputs.shape[1]), 1)
        with quiet_transformers():
            outputs = model.generate(inputs, attention_mask=torch.ones_like(inputs), max_new_tokens=steps, **options)
        for ids in outputs[:, inputs.shape[1] :].tolist():
            continuations.append(ids[: min((ids.index(end) + 1 for end in end_ids if end in ids), default=None)])
    return continuations


def characters_per_step(model: Any, tokenizer: Tokenizer, texts: Sequence[str], steps: int) -> float:
    """Let the model go on from the start of each text."""
    encoded = tokenizer.encode_batch(texts)
    length = min(sorted(map(len, encoded))[len(encoded) // 2], steps, context_of(model) // 2)
    prompts = [[start_id_of(tokenizer), *ids[:length]] for ids in encoded if len(ids) >= length]
    written = continued(model, tokenizer, prompts, steps)
    return sum(len(tokenizer.decode(ids, skip_special_tokens=True)) for ids in written) / sum(map(len, written))


def own_texts(model: Any, tokenizer: Tokenizer, tokens: int) -> list[str]:
    """Return texts of about this many tokens in all that the model writes, some of them replies in its chat template.

    Each starts from a random token, so languages and code turn up about as the vocabulary has them.
    """
    torch = import_extra("torch", "lm")
    length, question_length = 64, 12
    count = max(tokens // length, 8)
    start_id = start_id_of(tokenizer)
    ordinary_ids = sorted(set(tokenizer.model.vocabulary.ids.values()))
    prompts = [[start_id, ordinary_ids[index]] for index in torch.randint(len(ordinary_ids), (count,)).tolist()]
    around = _around_a_question(tokenizer)
    chats = count // 4 if around and sum(map(len, around)) + question_length < context_of(model) else 0
    openings = prompts[chats:]
    written = [a + b for a, b in zip(openings, continued(model, tokenizer, openings, length), strict=True)]
    if around and chats:
        questions = [ids[1 : question_length + 1] for ids in written if len(ids) > question_length + 1]
        openings = [[*around[0], *question, *around[1]] for question in questions[:chats]]
        written += [a + b for a, b in zip(openings, continued(model, tokenizer, openings, length), strict=True)]
    return [tokenizer.decode(ids[1:] if ids[0] == start_id else ids) for ids in written]


def _around_a_question(tokenizer: Tokenizer) -> list[list[int]] | None:
    """Return the ids before a user's message, and those from it to the reply. None if no template renders them."""
    try:
        template, _ = templates_of(tokenizer.model.roles)
        text = template.render([{"role": "user", "content": "QUESTION"}], {"add_generation_prompt": True})
    except ValueError:  # The plain texts then serve alone.
        return None
    sides = text.split("QUESTION")
    return tokenizer.encode_batch(sides, allowed_special="all") if len(sides) == 2 else None
