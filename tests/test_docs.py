import os
import re
import subprocess
import sys

import pytest

from tests.support import GPT2, ROOT, hub_file

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def python_in(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", list(filter(python_in, PAGES)), ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path):
    program = "\n".join(python_in(page))
    if "from transformers" in program:
        pytest.importorskip("transformers")
    environment = os.environ | {"HF_MODULES_CACHE": str(tmp_path)}
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, env=environment, check=True)


def test_the_readmes_commands_run(tmp_path):
    transformers = pytest.importorskip("transformers")
    hub_file(GPT2)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    commands = re.findall(r"^\$ (.*)", PAGES[0].read_text(encoding="utf-8"), re.MULTILINE)
    script = "\n".join([f'ctok() {{ {sys.executable} -m complex_tokenization "$@"; }}', *commands])
    subprocess.run(["bash", "-e", "-o", "pipefail", "-c", script], cwd=tmp_path, check=True)
    pytest.importorskip("complex_tokenization.transformers")
    assert (
        transformers.AutoTokenizer.from_pretrained(tmp_path / "my-tokenizer", trust_remote_code=False).eos_token_id
        == 256
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists(), target
