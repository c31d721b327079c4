"""Finding the files of a tokenizer that is given as its tokenizer.json, its folder or its name on the hub."""

import errno
from pathlib import Path

import msgspec

from ..base.extras import import_extra
from ..storage.lookalikes import FileKind, kind_of_data
from ..storage.model_file import json_in
from .protocol import Source

TOKENIZER_FILE = "tokenizer.json"
MODEL_FILE = "complex_tokenization.json"  # A folder with our class has this in its place.


def is_hub_name(source: Source) -> bool:
    """Whether only the hub can have it."""
    path = Path(source)
    if not isinstance(source, str) or path.is_dir() or path.is_file():
        return False
    return not path.is_absolute() and path.suffix != ".json" and len(path.parts) <= 2


def locate(source: Source, name: str) -> Path:
    """Return where the tokenizer's file of this name would be. One on the hub is downloaded."""
    path = Path(source)
    if path.is_dir():
        return path / name
    if path.is_file() and name != TOKENIZER_FILE:
        return path.with_name(name)
    if is_hub_name(source):
        return _downloaded(source, name)
    return path


def _downloaded(source: Source, name: str) -> Path:
    hub = import_extra("huggingface_hub", "huggingface")
    try:
        return Path(hub.hf_hub_download(source, name))
    except Exception as error:  # The hub's errors have no common base.
        reason = str(error).strip().partition("\n")[0]
        raise OSError(f"{source} is no file or folder, and the hub gave no {name} for it ({reason})") from None


def tokenizer_json_in(source: Source) -> tuple[Path, bytes]:
    """Return a tokenizer.json's path and content. A file that is plainly something else is refused as what it is."""
    path = locate(source, TOKENIZER_FILE)
    if Path(source).is_dir() and not path.exists():
        advice = _advice_for_folder(Path(source))
        raise FileNotFoundError(errno.ENOENT, f"Has no tokenizer.json. {advice}", str(source))
    data = json_in(path)
    kind = kind_of_data(data)
    if kind not in (None, FileKind.TOKENIZER_JSON):
        raise kind.refusal(path)
    return path, data


def _advice_for_folder(folder: Path) -> str:
    if (folder / MODEL_FILE).is_file():
        return f"Its model is one of ours: pass {folder / MODEL_FILE} to any command that takes a MODEL, or load it"
    return "Pass a folder that has one, or the tokenizer's own file"


def unreadable(path: Path, data: bytes, reason: str) -> ValueError:
    """Return the error for what could not be read as a tokenizer.json. Only a broken file is worth fetching again."""
    try:
        content = msgspec.json.decode(data)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        if data.lstrip()[:1] in (b"{", b""):
            return ValueError(f"{path} is not a whole tokenizer.json in UTF-8: {reason}. Fetch it again.")
        return ValueError(f"{path} is not JSON. Pass a tokenizer.json, its folder, or its name on the hub.")
    if isinstance(content, dict) and "model" in content:
        return ValueError(f"{path} is not a whole tokenizer.json: {reason}. Pass one as tokenizers saved it.")
    return ValueError(f"{path} is JSON, but no tokenizer.json. Pass that file, its folder, or its name on the hub.")
