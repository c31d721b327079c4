"""The application: how its options are declared, listed in the help, and named in messages."""

import inspect
import re
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields, is_dataclass
from functools import cache, wraps
from typing import Annotated, Any, get_args

import typer
from typer.core import TyperCommand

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
_OPTIONS_UNDER = {
    "The tokenizer": "--from --variant --units --pretokenizer --keep-pattern --widen-pattern --script --normalizer "
    "--tie-break --merge-size --disconnected-merges --whole-words --max-words",
    "Tokens to have, or not to have": "--special --reserved --split-digits --require --ban --cover "
    "--character-coverage --min-count --min-frequency --max-token-bytes",
    "Mixing the sources": "--temperature --share --weight --parity --ordinary-merges",
    "The transformer of --lm transformer": "--compose --layers --width --context --passes --batch-size "
    "--learning-rate --decay-passes --seed --device",
    "Roles and templates": "--bos-token --eos-token --pad-token --unk-token --mask-token --model-max-length "
    "--chat-template --add-bos-token --add-eos-token --add-prefix-space",
    "Opening another library's model": "--family --revision --subfolder",
    "Reading text": "--documents --field --format --encoding --on-error --header --quoting",
    "Running": "--threads --dask --progress",
}
_HEADING_OF = {option: heading for heading, options in _OPTIONS_UNDER.items() for option in options.split()}


@dataclass(frozen=True)
class Option:
    """Annotates a parameter as an option. Its flag follows from the parameter's name, as it does in messages."""

    help: str
    metavar: str | None = None
    min: float | None = None
    max: float | None = None
    flag: str | None = None


def _for_typer(parameter: inspect.Parameter) -> inspect.Parameter:
    kind, option = get_args(parameter.annotation)
    if isinstance(option, Option):
        flag = option.flag or flag_of(parameter.name)
        if kind in (bool, bool | None) and parameter.default is not False:  # What may be on can be turned off.
            flag += "/" + flag_of(parameter.name, is_off=True)
        flags = [flag, "-o"] if flag == "--output" else [flag]
        text, separator, default = option.help.partition("  [")
        text += " Repeatable." if kind == list[str] | None and option.metavar != "FILE..." else ""
        help = text + separator + default
        option = typer.Option(*flags, help=help, metavar=option.metavar, min=option.min, max=option.max)
    return parameter.replace(kind=parameter.KEYWORD_ONLY, annotation=Annotated[kind, option])


def given(group: Any) -> dict[str, Any]:
    """Return a group's options as arguments, without those that are left to the library's defaults."""
    return {name: value for name, value in asdict(group).items() if value not in (None, [])}


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each dataclass argument as its fields, so that options are shared and handed on in whole groups."""
    parameters = inspect.signature(command, eval_str=True).parameters
    groups: dict[str, Any] = {}
    flat: list[inspect.Parameter] = []
    for name, parameter in parameters.items():
        if is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            flat += inspect.signature(groups[name]).parameters.values()
        else:
            flat.append(parameter)

    @wraps(command)
    def run(**values: Any) -> None:
        built = {}
        for name, group in groups.items():
            built[name] = group(**{field.name: values.pop(field.name) for field in fields(group)})
        command(**values, **built)

    keywords = list(map(_for_typer, flat))
    run.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in keywords}
    return run


class Command(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {each: [] for each in ("Arguments", "Options", *_OPTIONS_UNDER)}
        for parameter in self.get_params(ctx):
            if row := parameter.get_help_record(ctx):
                if parameter.param_type_name == "argument":
                    sections["Arguments"].append((row[0].split()[0], row[1]))  # Without its Python type.
                else:
                    sections[self._heading_of(parameter.opts[0])].append(row)
        for heading in _OPTIONS_UNDER:
            if len(sections[heading]) < 2:  # An option that would stand alone goes with the command's own.
                sections["Options"][-1:-1] = sections.pop(heading)  # Before --help.
        for heading, rows in sections.items():
            with formatter.section(heading):
                formatter.write_dl(rows)

    def _heading_of(self, option: str) -> str:
        """Where tokens are made, the end token is one of them. Elsewhere it is a role."""
        if option == "--eos-token" and any("--special" in parameter.opts for parameter in self.params):
            return _HEADING_OF["--special"]
        return _HEADING_OF.get(option, "Options")

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Let an option of FILE... take all the files up to the next option, as a shell's glob gives them."""
        greedy = {name for parameter in self.params if parameter.metavar == "FILE..." for name in parameter.opts}
        spread: list[str] = []
        option = None  # The greedy one that the next files belong to.
        for at, argument in enumerate(args):
            if argument.startswith("-") and argument != "-":
                options_have_ended = "--" in args[:at]
                option = argument if argument in greedy and not options_have_ended else None
            elif option and spread[-1] != option:
                spread.append(option)
            spread.append(argument)
        return super().parse_args(ctx, spread)


def flag_of(name: str, is_off: bool = False) -> str:
    flag = _FLAGS.get(name, "--" + name.replace("_", "-"))
    return "--no-" + flag.removeprefix("--") if is_off else flag


def with_flags(message: object, command: str = "") -> str:
    """Turn `field` into --field, `force=True` into --force, `header=False` into --no-header, `n=1` into --n 1."""

    def as_flag(argument: re.Match[str]) -> str:
        name, value = argument["name"], argument["value"]
        if command == "adapt" and name == "scripts":
            name = "new_script"
        flag = flag_of(name, is_off=value == "False")
        if flag not in _all_flags():
            return argument[0]
        return flag if value in (None, "True", "False") else flag + " " + value.strip("\"'")

    return _ARGUMENT.sub(as_flag, str(message))


@cache
def _all_flags() -> set[str]:
    commands = typer.main.get_command(app).commands.values()  # type: ignore[attr-defined]
    return {flag for command in commands for each in command.params for flag in [*each.opts, *each.secondary_opts]}
