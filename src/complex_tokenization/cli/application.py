"""The application, and how it words the library's messages, which name Python's arguments in backticks."""

import re
from functools import cache, partial

import typer

app = typer.Typer(
    help="Train and run tokenizers for every script.",
    epilog="To begin: ctok train corpus.txt -o model.json --vocab-size 8000",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

_ARGUMENT = re.compile(r"`(?P<name>[a-z_]+)(?:=(?P<value>[^`]+))?`")
# Where a flag is not the argument's own name.
_FLAGS = {
    "allowed_special": "--allow-special",
    "banned": "--ban",
    "client": "--dask",
    "required": "--require",
    "scripts": "--script",
    "special_tokens": "--special",
}


def with_flags(message: object, command: str = "") -> str:
    """Turn `field` into --field, `force=True` into --force, `header=False` into --no-header, `n=1` into --n 1."""
    flags = _FLAGS | {"scripts": "--new-script"} if command == "adapt" else _FLAGS
    return _ARGUMENT.sub(partial(_as_flag, flags), str(message))


def _as_flag(flags: dict[str, str], argument: re.Match[str]) -> str:
    name, value = argument["name"], argument["value"]
    flag = flags.get(name, "--" + name.replace("_", "-"))
    if value == "False":
        flag = "--no-" + flag.removeprefix("--")
    if flag not in _all_flags():
        return argument[0]
    if value in (None, "True", "False"):
        return flag
    return flag + " " + value.strip("\"'")


@cache
def _all_flags() -> set[str]:
    commands = typer.main.get_command(app).commands.values()  # type: ignore[attr-defined]
    return {flag for command in commands for each in command.params for flag in [*each.opts, *each.secondary_opts]}
