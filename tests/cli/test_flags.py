"""A message names Python's arguments in Python, and flags on the command line."""

import ast
import re

import pytest

from complex_tokenization import Reader
from complex_tokenization.cli.options import with_flags
from tests.support import ROOT, ctok


@pytest.mark.parametrize(
    ("message", "worded"),
    [
        ("Name it with `field`.", "Name it with --field."),
        ("`force=True` or `header=False`", "--force or --no-header"),
        ("`min_frequency=1`, `on_error='skip'`", "--min-frequency 1, --on-error skip"),
        ("`banned`, `required`, `special_tokens`", "--ban, --require, --special"),
        ("`save_pretrained`, `ctok count`, `force=False`", "`save_pretrained`, `ctok count`, `force=False`"),
    ],
)
def test_arguments_become_the_flags_that_exist(message, worded):
    assert with_flags(message) == worded


def test_one_fault_is_worded_for_each_side(tmp_path):
    path = tmp_path / "records.jsonl"
    path.write_text('{"body": "a"}\n')
    with pytest.raises(ValueError, match="with `field`, or pass `on_error='skip'`"):
        list(Reader(path))
    printed = ctok("count", path, "-o", tmp_path / "a.counts", check=False).stderr.decode()
    assert "with --field, or pass --on-error skip" in printed


def test_only_the_command_line_spells_flags():
    package = ROOT / "src" / "complex_tokenization"
    spelling = {
        f"{path.relative_to(package).as_posix()}: {node.value}"
        for path in package.rglob("*.py")
        if "cli" not in path.relative_to(package).parts
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Constant)
        and isinstance(node.value, str)
        and re.search(r"(?<![\w-])--[a-z]", node.value)
    }
    assert spelling == {"interop/gguf.py: --outfile"}  # That one is llama.cpp's.
