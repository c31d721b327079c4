"""The names in `tokenizer.ggml.pre`. No key holds a pattern, so llama.cpp goes by these."""

from typing import NamedTuple


class Pre(NamedTuple):
    patterns: tuple[str, ...]  # Of our catalogue, in turn.
    ignore_merges: bool = False
    adds_bos: bool = False  # Unless a key says otherwise.


_NAMES = {
    Pre(("gpt2",)): "gpt-2 phi-2 mpt olmo jais trillion exaone4 granite-docling gigachat mellum a.x-4.0",
    Pre(("digits", "gpt2")): "smollm starcoder refact command-r codeshell exaone minerva-7b mellum2",
    Pre(("llama3",)): "dbrx smaug-bpe chatglm-bpe",
    Pre(("llama3",), ignore_merges=True): "glm4 glm5",
    Pre(("llama3",), ignore_merges=True, adds_bos=True): "llama-bpe llama3 llama-v3 falcon3 falcon-h1 midm-2.0 lfm2",
    Pre(("qwen2",)): "qwen2 deepseek-r1-qwen stablelm2 hunyuan megrez solar-open",
    Pre(("qwen35",)): "qwen35",
    Pre(("deepseek3",)): "deepseek-v3 hunyuan-dense",
    # llama.cpp comes only close to these two patterns. We run the makers' own.
    Pre(("gpt4o",)): "gpt-4o llama4",
    Pre(("tekken",), ignore_merges=True, adds_bos=True): "tekken pixtral",
}

PRE = {name: pre for pre, names in _NAMES.items() for name in names.split()}

# The names that we write. Under each, llama.cpp cuts as we do. Where several would do, it is one under which older
# builds keep the spaces before punctuation in llama_detokenize. Llama 3's pattern has no such name.
EXACT_PRE = ("trillion", "smollm", "dbrx", "llama-bpe", "qwen2", "qwen35", "deepseek-v3")
