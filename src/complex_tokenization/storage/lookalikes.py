"""Files that get passed in place of a tokenizer's: what each is, and what would work."""

import codecs
import re
from enum import Enum
from pathlib import Path

_HEAD_BYTES = 4096
_USE_THE_DOOR = "Open it with Tokenizer.from_pretrained, or pass it to any command that takes a MODEL."


class FileKind(Enum):
    """Each value goes on from "PATH is". Any command or function may show it, so it names the ones that work."""

    MODEL = "a model of ours already. Pass it as it is to any command that takes a MODEL, or to Tokenizer.load."
    COUNTS = "a counts file. Make a model of it with `ctok train FILE -o MODEL --vocab-size N`."
    TOKENIZER_JSON = f"a tokenizer.json. {_USE_THE_DOOR}"
    RANKS = (
        "a tiktoken rank file, which holds no pattern. Name its family, such as llama3 or cl100k_base, with --family "
        "or Tokenizer.from_pretrained(path, family=...). For another, use `ctok import FILE -o MODEL --pretokenizer "
        "NAME` or Tokenizer.from_tiktoken."
    )
    SENTENCEPIECE = f"a SentencePiece model. {_USE_THE_DOOR}"
    TEKKEN = f"a Tekken file. {_USE_THE_DOOR}"
    GGUF = f"a GGUF file. {_USE_THE_DOOR}"
    LFS_POINTER = "a Git LFS pointer, and not the file itself. Run `git lfs pull` in its repository."
    UTF_16 = "in UTF-16. Save it as UTF-8."

    def refusal(self, path: object) -> ValueError:
        return ValueError(f"{path} is {self.value}")


_BEGINNINGS = {
    FileKind.MODEL: rb'\s*\{\s*"format"\s*:\s*"complex_tokenization"',
    FileKind.COUNTS: rb'\{"format":"complex_tokenization\.counts"',
    FileKind.TOKENIZER_JSON: rb'\s*\{.*"(?:added_tokens"\s*:\s*\[\s*[{\]]|pre_tokenizer"\s*:\s*[{n])',
    FileKind.TEKKEN: rb'\s*\{.*"(?:default_vocab_size|token_bytes)"\s*:',
    FileKind.RANKS: rb"[A-Za-z0-9+/]+={0,2} [0-9]+\r?\n",
    FileKind.SENTENCEPIECE: rb"\n.\n.{2,64}\x15",  # Its first token: a text, and then a score.
    FileKind.GGUF: rb"GGUF",
    FileKind.LFS_POINTER: rb"version https://git-lfs",
    FileKind.UTF_16: rb"\xff\xfe|\xfe\xff",
}


def kind_of_data(data: bytes) -> FileKind | None:
    """Go by the beginning alone, so a file of the kind may still be damaged."""
    head = data[:_HEAD_BYTES].removeprefix(codecs.BOM_UTF8)
    for kind, beginning in _BEGINNINGS.items():
        if re.match(beginning, head, re.DOTALL):
            return kind
    return None


def kind_of_file(path: Path) -> FileKind | None:
    if not path.is_file():  # Looking into a pipe would use it up.
        return None
    with path.open("rb") as file:
        return kind_of_data(file.read(_HEAD_BYTES))
