"""The small Python file in a folder, through which AutoTokenizer finds a class."""

SHIM_FILE = "tokenization_complex.py"

OWN_CLASS = "ComplexTokenizer"
OWN_SHIM = f"""import complex_tokenization.transformers


class {OWN_CLASS}(complex_tokenization.transformers.{OWN_CLASS}):
    pass
"""

# Beside a qwen2 config.json, AutoTokenizer replaces the pattern with Qwen's unless there is an auto_map. This is what
# that map names. It only runs under trust_remote_code=True, which a standard folder does not need.
STANDARD_CLASS = "StandardTokenizer"
STANDARD_SHIM = f"""from transformers import PreTrainedTokenizerFast


class {STANDARD_CLASS}(PreTrainedTokenizerFast):
    pass
"""


def auto_map(class_name: str) -> dict[str, list[str | None]]:
    module = SHIM_FILE.removesuffix(".py")
    return {"AutoTokenizer": [f"{module}.{class_name}", None]}
