"""Writing a tokenizer's keys to a GGUF file, alone or with a model's weights."""

import errno
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec

from ...base.atomic import replacing, replacing_path
from ...base.errors import import_extra
from . import converter

_CONVERTER = "convert_hf_to_gguf.py"
_SHOWN_LINES = 3


def write_without_weights(keys: dict[str, Any], path: Path) -> None:
    gguf = import_extra("gguf", "gguf")
    with replacing(path) as file, TemporaryDirectory() as folder:
        whole = Path(folder, "tokenizer.gguf")
        writer = gguf.GGUFWriter(whole, "llama")  # llama.cpp opens no file without an architecture.
        converter.add_tokenizer(writer, keys, len(keys["tokens"]))
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.close()
        with whole.open("rb") as written:
            shutil.copyfileobj(written, file)


def write_with_weights(keys: dict[str, Any], path: Path, weights: Path, llama_cpp: Path) -> None:
    script = llama_cpp / _CONVERTER
    if not script.is_file():
        advice = f"Has no {_CONVERTER}. Pass a copy of llama.cpp's source, as `git clone` gives it"
        raise FileNotFoundError(errno.ENOENT, advice, str(llama_cpp))
    if not (weights / "config.json").is_file():
        advice = "Has no config.json. Pass the folder that the model's save_pretrained wrote as weights (--weights)"
        raise FileNotFoundError(errno.ENOENT, advice, str(weights))
    with replacing_path(path) as draft:
        # -P keeps this folder's modules from hiding those of the converter.
        command = [sys.executable, "-P", converter.__file__, str(script), "--outfile", str(draft), "--", str(weights)]
        result = subprocess.run(command, input=msgspec.json.encode(keys), capture_output=True, check=False)
        if result.returncode != 0:
            last_lines = result.stderr.decode(errors="replace").strip().splitlines()[-_SHOWN_LINES:]
            unindented = " ".join(line for line in last_lines if not line.startswith((" ", "INFO:")))
            raise ValueError(
                f"llama.cpp's converter failed on {weights}: {unindented.rstrip('.')}. It needs an architecture that "
                "llama.cpp knows, and the packages in llama.cpp's requirements.txt."
            )
