"""For MkDocs: put each command's --help on the page of the command line."""

from typing import Any

from typer.main import get_command
from typer.testing import CliRunner

from complex_tokenization.cli import app

MARK = "<!-- commands -->"


def on_page_markdown(markdown: str, **context: Any) -> str:
    return (
        markdown.replace(MARK, "\n".join(map(section_of, get_command(app).commands))) if MARK in markdown else markdown
    )


def section_of(command: str) -> str:
    result = CliRunner().invoke(app, [command, "--help"], prog_name="ctok", catch_exceptions=False)
    return f"## ctok {command}\n\n```text\n{result.output}```\n"
