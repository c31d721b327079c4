"""Every text architecture of transformers, tiny and random: `adapt` must get it right, or refuse it.

Right means that the folder loads with nothing missing, that old rows and all other tensors are as before, that tied
tensors are still tied, and that the model gives its old logits for old ids and runs on new ones.
"""

import re
import warnings
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
import transformers
from transformers.models.auto import modeling_auto

from complex_tokenization import BPETokenizer
from complex_tokenization.adaptation import adapt

from .data import ROOT
from .harness import Race, header, row

KINDS = {
    **modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES,
    **modeling_auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES,
    **modeling_auto.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES,
}
TOKENS = 701  # A prime, which no other size is by chance.
NEW_TEXT = ["ქართული ენა და დამწერლობა, ქართული წიგნი"] * 30
MOST_PARAMETERS = 20_000_000
SMALL = {
    r"\w*(layers?|blocks)": 2,
    r"\w*(heads?|n_head)": 2,
    r"\w*(head_dim|d_kv|d_head|head_size|kv_channels|rotary_dim|_rank)": 16,
    r"\w*(hidden_size|d_model|n_embd|d_latents|embed(ding)?_(dim|size)|emb_dim|hidden_dim)\w*|dim": 32,
    r"\w*(intermediate_size|ffn_dim|d_ff|d_inner|n_inner|dff|dim_ff)\w*": 32,
    r"\w*(experts|experts_per_tok(en)?|top_?k)": 2,
    r"n_group|topk_group|n_groups": 1,
    r"max_position_embeddings|\w*(state_size|d_state)|(mamba_)?chunk_size": 128,
    r"entity_vocab_size|\w*ngram_vocab_size_base|\w*group_vocab": 100,
}
UNSET = {
    "head_dim": 16,
    "num_key_value_heads": 2,
    "n_routed_experts": 2,
    "n_shared_experts": 1,
    "num_experts_per_tok": 2,
}


def shrunk(fields: dict[str, Any], keeps_depth: bool) -> dict[str, Any]:
    """Sizes and ids near the vocabulary's end keep their distance from it, as Gemma 3n's sounds do."""
    size, depth = fields.get("vocab_size") or fields.get("src_vocab_size"), fields.get("num_hidden_layers")
    small = dict(fields)
    for key, value in fields.items():
        if isinstance(value, dict) and key.endswith(("config", "encoder", "decoder", "backbone")):
            small[key] = shrunk(value, keeps_depth)
        elif isinstance(value, list) and len(value) == depth and not keeps_depth:
            small[key] = [value[0], value[-1]]
        elif value is None and key in UNSET:
            small[key] = UNSET[key]
        elif type(value) is not int:
            continue
        elif "vocab" in key and size and 0.9 * size <= value <= 1.1 * size:
            small[key] = TOKENS + max(min(value - size, 20), -20)
        elif re.search("token_(id|index)", key) and value >= TOKENS:
            small[key] = TOKENS - 1
        elif key in ("mamba_d_head", "head_dim") and fields.keys() & {"mamba_expand", "expand"}:
            small[key] = 32  # Two such heads must fill twice the width.
        elif not (keeps_depth and re.fullmatch(next(iter(SMALL)), key)):
            small[key] = min([value, *(most for pattern, most in SMALL.items() if re.fullmatch(pattern, key))])
    return small


def saved_tiny(kind: str, folder: Path) -> Any:
    """Return None if our rule for shrinking gives no model that transformers itself saves and loads."""
    for keeps_depth in (False, True):
        try:
            model_class = getattr(transformers, KINDS[kind])
            configuration_class = model_class.config_class
            fields = shrunk(configuration_class().to_dict(), keeps_depth)
            with torch.device("meta"):
                if model_class(configuration_class.from_dict(fields)).num_parameters() > MOST_PARAMETERS:
                    continue
            model_class(configuration_class.from_dict(fields)).save_pretrained(folder)
            return model_class.from_pretrained(folder)
        except Exception:
            continue
    return None


@torch.inference_mode()
def logits(model: Any, ids: list[int]) -> torch.Tensor:
    inputs = {"input_ids": torch.tensor([ids])}
    if getattr(model.config, "is_encoder_decoder", False):
        inputs["decoder_input_ids"] = inputs["input_ids"]
    torch.manual_seed(0)
    return model(**inputs, use_cache=False).logits.float()


def check(old: Any, folder: Path, new_ids: list[int]) -> str:
    new, info = type(old).from_pretrained(folder, output_loading_info=True)
    assert not info["missing_keys"], info
    before, after = old.state_dict(), new.state_dict()
    for name, tensor in before.items():
        assert torch.equal(after[name][tuple(map(slice, tensor.shape))].nan_to_num(), tensor.nan_to_num()), name
        assert TOKENS not in after[name].shape, name
    assert len(list(new.parameters())) == len(list(old.parameters())), "untied"
    try:
        expected = logits(old, [5, 6, 7, 8])
    except Exception:
        return "right, but the tiny original does not run"
    got = logits(new, [5, 6, 7, 8])[..., :TOKENS]
    assert torch.allclose(got.log_softmax(-1), expected.log_softmax(-1), atol=1e-2, equal_nan=True), "other logits"
    assert logits(new, new_ids).shape[-1] > max(new_ids), "no logits for new ids"
    return "right"


def outcome(kind: str, tokenizer: BPETokenizer, folder: Path) -> tuple[str, str]:
    old = saved_tiny(kind, folder / "old")
    if old is None:
        return "no tiny model", ""
    tokenizer.save_pretrained(folder / "old")
    try:
        result = adapt(folder / "old", NEW_TEXT, folder / "new", add=12, threads=1)
    except ValueError as error:
        return "refused", str(error).partition("adapted: ")[2] or str(error)
    try:
        return check(old, folder / "new", result.tokenizer.encode(NEW_TEXT[0])), ""
    except Exception as error:
        return "WRONG", repr(error)[:300]


def run(race: Race) -> None:
    """`--corpus` names model types here."""
    transformers.logging.set_verbosity(transformers.logging.CRITICAL)
    transformers.logging.disable_progress_bar()
    warnings.simplefilter("ignore")
    tokenizer = BPETokenizer()
    tokenizer.train((ROOT / "examples" / "sample.txt").read_text(encoding="utf-8").splitlines(), TOKENS - 256)
    kinds_by_outcome = defaultdict(list)
    header("model type", "outcome", "why")
    for kind in race.corpora(*sorted(KINDS)):
        with TemporaryDirectory() as folder:
            name, reason = outcome(kind, tokenizer, Path(folder))
        kinds_by_outcome[name].append(kind)
        row(kind, name, reason)
    print()
    header(f"outcome under transformers {transformers.__version__}", "architectures")
    for name, kinds in kinds_by_outcome.items():
        row(name, len(kinds))
    if "WRONG" in kinds_by_outcome:
        raise SystemExit(f"These were adapted wrongly: {kinds_by_outcome['WRONG']}")
