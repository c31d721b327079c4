"""llama.cpp itself, as `make llama-cpp` installs it. Run as a program, this file calls its library."""

import ctypes
import json
import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).parents[2] / "build" / "llama-cpp"


def program(name):
    import pytest

    if not (FOLDER / "bin" / name).exists():
        pytest.skip("needs llama.cpp, which `make llama-cpp` installs")
    return FOLDER / "bin" / name


def run(path, texts, add_special=False):
    """Return each text's ids, their decoding, and their pieces joined, which is what generation prints.

    It has a process of its own, as it brings its own C++ library.
    """
    program("llama-tokenize")
    result = subprocess.run(
        [sys.executable, "-P", __file__, path], input=json.dumps([texts, add_special]).encode(), capture_output=True
    )
    assert result.returncode == 0, result.stderr.decode(errors="replace")[-2000:]
    return json.loads(result.stdout)


class _Parameters(ctypes.Structure):
    _fields_ = (("before", ctypes.c_void_p * 8), ("vocab_only", ctypes.c_bool), ("after", ctypes.c_bool * 7))


def main():
    llama = ctypes.CDLL(FOLDER / "lib" / "libllama.so")
    llama.llama_model_default_params.restype = _Parameters
    llama.llama_model_load_from_file.restype = llama.llama_model_get_vocab.restype = ctypes.c_void_p
    parameters = llama.llama_model_default_params()
    parameters.vocab_only = True
    model = llama.llama_model_load_from_file(sys.argv[1].encode(), parameters)
    assert model
    vocabulary = ctypes.c_void_p(llama.llama_model_get_vocab(ctypes.c_void_p(model)))
    texts, add_special = json.load(sys.stdin)
    all_ids, decoded, joined = [], [], []
    piece = ctypes.create_string_buffer(4096)

    def piece_of(token_id):
        return ctypes.string_at(piece, llama.llama_token_to_piece(vocabulary, token_id, piece, len(piece), 0, True))

    for text in map(str.encode, texts):
        ids, back = (ctypes.c_int32 * (3 * len(text) + 9))(), ctypes.create_string_buffer(3 * len(text) + 99)
        count = llama.llama_tokenize(vocabulary, text, len(text), ids, len(ids), add_special, True)
        length = llama.llama_detokenize(vocabulary, ids, count, back, len(back), False, True)
        all_ids.append(ids[:count])
        decoded.append(back.raw[:length].decode(errors="replace"))
        joined.append(b"".join(map(piece_of, ids[:count])).decode(errors="replace"))
    json.dump([all_ids, decoded, joined], sys.stdout)


if __name__ == "__main__":
    main()
