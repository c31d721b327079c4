"""Which class AutoTokenizer takes for a folder, and what that class says where the files are silent."""

from typing import Any

_END = "<|endoftext|>"
_GPT2 = {"bos_token": _END, "eos_token": _END, "unk_token": _END}
_LLAMA = {"bos_token": "<s>", "eos_token": "</s>", "unk_token": "<unk>"}
_ROBERTA = {**_LLAMA, "sep_token": "</s>", "cls_token": "<s>", "pad_token": "<pad>", "mask_token": "<mask>"}
_GEMMA = {
    "bos_token": "<bos>",
    "eos_token": "<eos>",
    "unk_token": "<unk>",
    "pad_token": "<pad>",
    "mask_token": "<mask>",
}
_QWEN = {"eos_token": _END, "unk_token": _END, "pad_token": _END}

GENERIC = "TokenizersBackend"  # It runs a tokenizer.json as it is, and has no defaults.

DEFAULTS: dict[str, dict[str, Any]] = {
    "GPT2Tokenizer": _GPT2,
    "WhisperTokenizer": _GPT2,
    "GPTNeoXTokenizer": {**_GPT2, "pad_token": "<|padding|>"},
    "Qwen2Tokenizer": _QWEN,
    "Qwen3_5Tokenizer": _QWEN,
    "RobertaTokenizer": _ROBERTA,
    "BartTokenizer": _ROBERTA,
    "LlamaTokenizer": {**_LLAMA, "padding_side": "left"},
    "GemmaTokenizer": {**_GEMMA, "padding_side": "left"},
}
# Of these, only the side is taken.
LEFT_PADDING = ("CodeLlamaTokenizer", "CohereTokenizer", "ErgoTokenizer", "Siglip2Tokenizer")

# The class of each model_type in config.json.
_TYPES = {
    GENERIC: """
        EvollaModel arctic aria beam bigbird_pegasus canary chatlm cohere_asr ernie4_5 ernie4_5_moe flex_olmo fuyu glm
        glm4 glm4_moe glm4_moe_lite glm4v glm4v_moe glm_image glmasr got_ocr2 gpt_bigcode gradium_phonon_tts granite
        granitemoe granitemoehybrid granitemoeshared h2ovl_chat hyperclovax hyperclovax_vlm internlm2 internlm3
        iquestcoder jamba kimi_k25 kimi_linear kosmos-2 llava llava_next mimo_v2_flash minicpm3 minicpm_ocr minicpmv
        minicpmv4_6 minicpmv4_7 minimax_m2 ministral ministral3 mistral mistral3 mistral_large4 mixtral modernbert
        modernbert-decoder molmo molmo2 nemo_speechlm nemotron nvfp4 nystromformer olmo2 olmo3 olmo_hybrid omniasr
        opencua openvla paddleocr_vl pegasus_x persimmon phi3 phi3_v phimoe pix2struct pixtral pocket_tts smolvlm
        stablelm step3_vl umt5 vipllava voxtral voxtral_realtime xlm-roberta-xl
    """,
    "GPT2Tokenizer": "codegen dbrx gpt2 gpt_neo gptj hyperclovax_vision_v2 jais2 opt phi starcoder2",
    "RobertaTokenizer": "bart longformer roberta",
    "GemmaTokenizer": """
        diffusion_gemma gemma gemma2 gemma3 gemma3_text gemma3n gemma3n_text recurrent_gemma shieldgemma2 t5gemma zaya
    """,
    "Qwen2Tokenizer": "qwen2 qwen2_moe qwen3 qwen3_moe qwen3_next",
    "Qwen3_5Tokenizer": "qwen3_5 qwen3_5_moe qwen3_5_moe_text qwen3_5_text qwen4_exp",
    "GPTNeoXTokenizer": "falcon_mamba gpt_neox mamba mamba2 mpt olmo olmoe rwkv xlstm",
    "WhisperTokenizer": "whisper",
    "LlamaTokenizer": "idefics idefics2",
    "CodeLlamaTokenizer": "code_llama",
    "CohereTokenizer": "aya_vision cohere cohere2",
    "ErgoTokenizer": "ergo",
    "Siglip2Tokenizer": "siglip2",
}
CLASSES = {model_type: name for name, types in _TYPES.items() for model_type in types.split()}
# Like the generic ones, these types get their own class whatever the files declare.
OVERRULING = ("hyperclovax_vision_v2", "qwen2", "qwen3_5", "qwen3_5_moe", "qwen3_5_moe_text", "qwen4_exp", "siglip2")


def class_for(declared: str, model_type: str, has_own_code: bool, is_byte_level: bool) -> str:
    """Return the empty text if nothing tells."""
    declared = declared.removesuffix("Fast").replace("PreTrainedTokenizer", GENERIC)
    of_type = CLASSES.get(model_type, "")
    if not declared:
        return GENERIC if model_type == "llama" else of_type
    if has_own_code:
        return declared
    if of_type == GENERIC or model_type in OVERRULING:
        return of_type
    return GENERIC if declared == "LlamaTokenizer" and is_byte_level else declared


def defaults_of(class_name: str) -> dict[str, Any]:
    return {"padding_side": "left"} if class_name in LEFT_PADDING else DEFAULTS.get(class_name, {})
