"""The pages, the docstrings and the examples. Run as a module, it writes each command's output into the pages."""

import doctest
import inspect
import os
import re
import runpy
import subprocess
import sys
from functools import cached_property
from importlib import import_module
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import pytest

from complex_tokenization import Tokenizer
from complex_tokenization.base.token_strings import token_string
from tests.support import BERT, GPT2, ROOT, SMOLLM, hub_file, random_texts, sample_lines, trained

MODULES = ["", ".scripts", ".evaluation", ".tuning", ".embeddings", ".adaptation"]


PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
EXAMPLE = ROOT / "examples" / "graph_bpe.py"
CONSOLE = re.compile(r"(?<=^```console\n).*?(?=^```)", re.DOTALL | re.MULTILINE)


def python_in(text):
    return "\n".join(re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE))


def with_real_output(text, folder):
    (folder / "examples").symlink_to(ROOT / "examples")

    def run(command):
        script = f'ctok() {{ {sys.executable} -m complex_tokenization "$@"; }}; {command}'
        quiet = os.environ | {"HF_HUB_VERBOSITY": "error", "HF_HUB_DISABLE_PROGRESS_BARS": "1", "PYTHONUNBUFFERED": "1"}
        printed = subprocess.check_output(["bash", "-c", script], cwd=folder, env=quiet, stderr=subprocess.STDOUT)
        return f"$ {command}\n" + "".join(f"{line.rstrip()}\n" for line in printed.decode().splitlines())

    return CONSOLE.sub(lambda block: "".join(map(run, re.findall(r"^\$ (.*)", block[0], re.MULTILINE))), text)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_commands_print_what_is_shown_and_the_python_runs(page, tmp_path):
    text = page.read_text(encoding="utf-8")
    program = python_in(text)
    adapts_weights = "$ ctok adapt" in text and SMOLLM in text
    if "from transformers" in program or adapts_weights:
        pytest.importorskip("transformers")
    if "torch" in program or "GPT2LMHeadModel" in program or adapts_weights:
        pytest.importorskip("torch")
    if "TrainingArguments" in program:
        pytest.importorskip("accelerate")
    for model in (BERT, GPT2, SMOLLM):
        if model in "".join(CONSOLE.findall(text)):
            hub_file(model)
    assert with_real_output(text, tmp_path) == text
    environment = os.environ | {"HF_MODULES_CACHE": str(tmp_path), "OMP_NUM_THREADS": "1"}
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, env=environment, check=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists(), target


def public_members():
    for module in (import_module(f"complex_tokenization{name}") for name in MODULES):
        for name in module.__all__:
            yield name, (value := getattr(module, name))
            for member_name, member in inspect.getmembers(value) if inspect.isclass(value) else ():
                is_code = inspect.isfunction(member) or inspect.ismethod(member)
                if not member_name.startswith("_") and (is_code or isinstance(member, property | cached_property)):
                    yield f"{name}.{member_name}", member


def test_every_public_member_has_a_docstring():
    """A named tuple makes up one of its own, which begins like a call."""
    assert [
        name for name, member in public_members() if (inspect.getdoc(member) or f"{name}(").startswith(f"{name}(")
    ] == []


def test_the_docstrings_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {name: member for name, member in public_members() if "." not in name} | {"Path": Path}
    runner = doctest.DocTestRunner()
    for docstring, name in {inspect.getdoc(member): name for name, member in public_members()}.items():
        runner.run(doctest.DocTestParser().get_doctest(docstring, dict(names), name, None, None))
    assert runner.failures == 0
    assert runner.tries > 50


@pytest.mark.parametrize(("merge_size", "connected"), [(2, False), (4, False), (2, True), (3, True)])
def test_the_one_page_algorithm_gives_the_engines_merges(merge_size, connected):
    example = runpy.run_path(EXAMPLE)
    for texts in [sample_lines()[::6], *(random_texts(Random(seed), "aaab é林 ") for seed in range(30))]:
        merges = [tuple(map(token_string, merge)) for merge in example["train"](texts, 60, merge_size, connected)]
        engine = Tokenizer(merge_size=merge_size, connected=connected, pretokenizer=example["WORD"])
        assert merges == trained(engine, texts, 60).get_merges()
    assert EXAMPLE.read_text(encoding="utf-8") in (ROOT / "docs" / "concepts" / "graphs.md").read_text(encoding="utf-8")


if __name__ == "__main__":
    for each in PAGES:
        with TemporaryDirectory() as scratch:
            each.write_text(with_real_output(each.read_text(encoding="utf-8"), Path(scratch)), encoding="utf-8")
