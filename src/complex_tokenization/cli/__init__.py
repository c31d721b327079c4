"""The `ctok` command."""

import errno
import io
import os
import signal
import stat
import sys
import warnings
from collections.abc import Callable
from typing import Annotated

import typer

from ..base import redacted
from ..display.readable import printable
from . import adapt, converting, encoding, evaluating, showing, training
from .options import Command, app, with_flags, with_option_groups

# In the order of the help.
_COMMANDS: list[Callable[..., None]] = [training.train, adapt.adapt, adapt.trim, training.count]
_COMMANDS += [encoding.encode, encoding.decode, showing.show, showing.draw]
_COMMANDS += [converting.export, converting.import_, converting.rename]
_COMMANDS += [evaluating.audit, evaluating.evaluate, evaluating.score, training.tune]
for command in _COMMANDS:
    register = app.command(command.__name__.rstrip("_"), cls=Command, no_args_is_help=True)
    register(with_option_groups(command))


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"ctok {version('complex_tokenization')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    pass


def _report(kind: str, message: object) -> None:
    command = sys.argv[1] if len(sys.argv) > 1 else ""
    print(f"ctok: {kind}: {printable(redacted(with_flags(message, command)))}", file=sys.stderr)


def _is_closed_pipe(error: OSError) -> bool:
    """Windows calls writing to one an invalid argument. Elsewhere, Typer ends in silence."""
    return sys.platform == "win32" and error.errno == errno.EINVAL and stat.S_ISFIFO(os.fstat(1).st_mode)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors=stream.errors, newline="\n")
    warnings.showwarning = lambda message, *where: _report("warning", message)
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))  # So that drafts are removed.
    try:
        app(prog_name="ctok", windows_expand_args=False)  # That would take * and % in a text for a shell's.
    except OSError as error:
        if error.filename:
            _report("error", f"{error.filename}: {error.strerror}.")
        elif not _is_closed_pipe(error):
            _report("error", error.strerror or error)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Or flushing at exit could fail once more.
    except MemoryError:
        _report("error", "Out of memory. Use less text, or a larger machine.")
    except (ValueError, ImportError) as error:
        _report("error", error)
    sys.exit(1)  # The application never returns, so only an error gets here.
