"""Runs llama.cpp's converter as it is, but gives it a tokenizer's keys in place of those that it would guess.

This file is a program of its own, since the converter brings its own copy of the gguf package. Its arguments are the
converter's path and the converter's arguments, and the keys come on standard input.
"""

import json
import re
import runpy
import sys
from pathlib import Path
from typing import Any

_UNUSED = 5
# With one of these in a model's name, llama.cpp changes how special tokens are found, and fails if some are missing.
_TELLING_NAME = re.compile(r"(phi)-?(?=3)|(modern)-(?=bert)", re.IGNORECASE)


def add_tokenizer(writer: Any, keys: dict[str, Any], rows: int) -> None:
    """llama.cpp wants a token for each row of the embeddings, which are often padded."""
    size = len(keys["tokens"])
    if rows < size:
        raise ValueError(f"the weights have {rows} rows, and the tokenizer has {size} tokens")
    padding: dict[str, list[Any]] = {"token_type": [_UNUSED] * (rows - size), "scores": [0.0] * (rows - size)}
    padding["tokens"] = [f"<unused id {token_id}>" for token_id in range(size, rows)]
    adders = {str: writer.add_string, bool: writer.add_bool, int: writer.add_uint32, list: writer.add_array}
    for key, value in keys.items():
        if key != "chat_template":
            adders[type(value)](f"tokenizer.ggml.{key}", value + padding[key] if key in padding else value)
        elif value is not None:
            writer.add_chat_template(value)


def _rows_of(model: Any) -> int:
    """The tensors are prepared before the tokenizer, and some architectures pad theirs."""
    tables = [part["token_embd.weight"] for part in model.gguf_writer.tensors if "token_embd.weight" in part]
    return int(tables[0].shape[0] if tables else model.hparams["vocab_size"])


def _keep_all_rows(gemma: Any) -> None:
    """Gemma 3's converter cuts the embeddings, though not the head, to whichever tokenizer lies beside them."""
    cutting = gemma.modify_tensors

    def modify_tensors(model: Any, tensor: Any, name: str, block: int | None) -> Any:
        if "embed_tokens.weight" in name:
            return super(gemma, model).modify_tensors(tensor, name, block)
        return cutting(model, tensor, name, block)

    gemma.modify_tensors = modify_tensors


def main() -> None:
    keys = json.load(sys.stdin.buffer)
    del sys.argv[0]
    sys.path.insert(0, str(Path(sys.argv[0]).resolve().parent))
    converter = runpy.run_path(sys.argv[0])
    base = converter["ModelBase"]
    initialize = base.__init__

    def with_our_tokenizer(model: Any, *arguments: Any, **options: Any) -> None:
        initialize(model, *arguments, **options)
        model.set_vocab = lambda: add_tokenizer(model.gguf_writer, keys, _rows_of(model))
        add_name = model.gguf_writer.add_name
        model.gguf_writer.add_name = lambda name: add_name(_TELLING_NAME.sub(r"\1\2 ", name))
        for ancestor in type(model).__mro__:
            if ancestor.__name__ == "Gemma3Model":
                _keep_all_rows(ancestor)

    base.__init__ = with_our_tokenizer
    converter["main"]()


if __name__ == "__main__":
    main()
