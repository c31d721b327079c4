"""Writes text/tokenizers_characters.json: what the normalizers of tokenizers take each character for.

Its tables are of several Unicode versions, all fixed when it was built, so only asking it gives its very ids.
"""

import json
import sys
import unicodedata
from collections.abc import Callable
from itertools import groupby
from pathlib import Path

from tokenizers import normalizers, pre_tokenizers

TARGET = Path(__file__).parent.parent / "src/complex_tokenization/text/tokenizers_characters.json"
CHARACTERS = [chr(code) for code in range(sys.maxunicode + 1) if not 0xD800 <= code < 0xE000]


def ranges_of(holds: Callable[[str], object], characters: list[str] = CHARACTERS) -> list[list[int]]:
    codes = [ord(each) for each in characters if holds(each)]
    runs = ([code for _, code in run] for _, run in groupby(enumerate(codes), lambda pair: pair[1] - pair[0]))
    return [[run[0], run[-1]] for run in runs]


def main() -> None:
    cleaned = normalizers.BertNormalizer(True, False, False, False).normalize_str
    spaced = normalizers.BertNormalizer(False, True, False, False).normalize_str
    stripped = normalizers.BertNormalizer(False, False, True, False).normalize_str
    without_marks = normalizers.StripAccents().normalize_str
    lowered = normalizers.Lowercase().normalize_str
    decomposed = normalizers.NFKD().normalize_str
    words = pre_tokenizers.BertPreTokenizer().pre_tokenize_str

    def is_normalized(character: str) -> bool:
        """Whether it is decomposed, or moves past a mark of the lowest or the highest class."""
        text = f"\u0345{character}\u0334"
        return decomposed(text) != text

    with_data = [each for each in CHARACTERS if unicodedata.combining(each) or unicodedata.decomposition(each)]
    capitals = [each for each in CHARACTERS if lowered(each) != each]
    tables = {
        "controls": ranges_of(lambda each: not cleaned(each)),
        "han": ranges_of(lambda each: spaced(each) != each),
        "nonspacing_marks": ranges_of(lambda each: not stripped(each)),
        "marks": ranges_of(lambda each: not without_marks(each)),
        "punctuation": ranges_of(lambda each: len(words(f"a{each}a")) == 3),
        "normalized": ranges_of(is_normalized, with_data),
        "lower_case": {each: lowered(each) for each in capitals},
    }
    lines = [
        f'"{name}": {json.dumps(table, ensure_ascii=False, separators=(",", ":"))}' for name, table in tables.items()
    ]
    TARGET.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


if __name__ == "__main__":
    main()
