"""The small Python file in a folder, through which AutoTokenizer finds a class."""

SHIM_FILE = "tokenization_complex.py"

OWN_CLASS = "ComplexTokenizer"
OWN_SHIM = f"""import complex_tokenization.transformers


class {OWN_CLASS}(complex_tokenization.transformers.{OWN_CLASS}):
    pass
"""


def auto_map(class_name: str) -> dict[str, list[str | None]]:
    module = SHIM_FILE.removesuffix(".py")
    return {"AutoTokenizer": [f"{module}.{class_name}", None]}


# What the auto_map of a standard folder names; own_pipeline.py says why it has one. It only runs under
# trust_remote_code=True, which such a folder does not need, and it needs nothing of ours.
STANDARD_CLASS = "StandardTokenizer"
STANDARD_SHIM = f'''from tokenizers.pre_tokenizers import Metaspace, Sequence
from transformers import PreTrainedTokenizerFast


class WithPrefixSpace(PreTrainedTokenizerFast):
    """Honours add_prefix_space, which its base ignores."""

    def __init__(self, *arguments, **options):
        options.pop("auto_map", None)
        super().__init__(*arguments, **options)
        backend = self.backend_tokenizer
        normal = backend.normalizer.normalize_str("a b") if backend.normalizer else "a b"
        words = backend.pre_tokenizer.pre_tokenize_str(normal) if backend.pre_tokenizer else [(normal,)]
        has_prefix = not words[0][0].startswith("a")
        if has_prefix and options.get("add_prefix_space") is False:
            raise ValueError("This tokenizer was saved with a space before each text, so leave add_prefix_space out.")
        if self.add_prefix_space and not has_prefix:
            prefix = Metaspace(normal[1], "always", split=False)
            backend.pre_tokenizer = Sequence([prefix, backend.pre_tokenizer] if backend.pre_tokenizer else [prefix])


# A class with an __init__ of its own would not be given tokenizer.json whole.
class {STANDARD_CLASS}(WithPrefixSpace):
    pass
'''
