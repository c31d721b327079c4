"""What the commands share: the application, their options, and the flags that they put in messages."""

import inspect
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, fields, is_dataclass
from functools import cache, partial, wraps
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer.core import TyperCommand

from ..reading.reader import Reader
from ..reading.sections import Options
from ..storage.lookalikes import Output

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

OnError = Literal["raise", "skip"]
TextFormat = Literal["text", "jsonl", "json", "csv", "tsv", "parquet", "arrow"]

FILES_HELP = (
    "Files, folders, globs or URLs: text, JSON, CSV, TSV, Parquet or Arrow, plain or compressed. - is standard input."
)

ModelOutputOption = Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")]
ForceOption = Annotated[bool, typer.Option("--force", help="Replace or delete others' files that are in the way.")]
FilesArgument = Annotated[list[str], typer.Argument(metavar="FILE", help=FILES_HELP)]
EncodingOption = Annotated[str, typer.Option(metavar="NAME", help="The encoding of the input. It is never guessed.")]
ThreadsOption = Annotated[int | None, typer.Option(min=1, metavar="N", help="Threads to use.  [default: every core]")]
VocabSizeOption = Annotated[int, typer.Option(metavar="N", help="How many ids, with the 256 bytes and special tokens.")]
DaskOption = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Work on this Dask scheduler. Its workers must see the same files."),
]
ProgressOption = Annotated[bool | None, typer.Option(help="Show progress.  [default: on a terminal]")]
AllowSpecialOption = Annotated[
    bool, typer.Option("--allow-special", help="Give special tokens in the text their own ids.")
]
ChatOption = Annotated[
    bool, typer.Option("--chat", help="Take each record as a conversation, with a mask of what the assistant says.")
]
ChatTemplateOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A Jinja chat template.  [default: the model's own]")
]


def text_of_template(path: Path | None) -> str | None:
    try:
        return path.read_text(encoding="utf-8-sig") if path else None
    except UnicodeError:
        raise ValueError(f"{path} is not UTF-8. Save the chat template as UTF-8.") from None


@dataclass(frozen=True)
class ReadingOptions:
    documents: Annotated[
        Literal["file", "paragraph", "line"] | None,
        typer.Option(help="What a document is in a text file. Blank lines part paragraphs.  [default: file]"),
    ] = None
    field: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="The field of JSON, or the column of a table. a.b is b inside a, or inside each item of a. "
            "Repeatable.  [default: text]",
        ),
    ] = None
    format: Annotated[TextFormat | None, typer.Option(help="What the input is.  [default: by its extension]")] = None
    encoding: EncodingOption = "utf-8"
    on_error: Annotated[OnError, typer.Option(help="Stop at a bad line, or skip it and report it.")] = "raise"
    header: Annotated[
        bool, typer.Option(help="Whether a table's first row names its columns. If not, --field takes a number.")
    ] = True
    quoting: Annotated[
        bool | None, typer.Option(help="Whether a table's cells may be quoted.  [default: yes, unless in doubt]")
    ] = None

    def reader(self, sources: Iterable[str]) -> Reader:
        return Reader(sources, field=self.field or "text", **self._others())

    def checked(self) -> Options:
        return Options(tuple(self.field or ["text"]), **self._others())

    def _others(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name != "field" and value is not None}


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each dataclass argument as its fields, so that commands can share whole groups of options."""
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

    keywords = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in flat]
    run.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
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


def shows_progress(option: bool | None) -> bool:
    return sys.stderr.isatty() if option is None else option


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[str | Path]) -> None:
    taken = {Path(path).resolve() for path in inputs}
    for path in filter(None, outputs):
        if path.resolve() in taken and not path.is_char_device():
            raise ValueError(f"{path} is named twice, and writing it would destroy the other. Choose another name.")
        taken.add(path.resolve())


def check_replaceable(outputs: Mapping[Output, Path | None], force: bool) -> None:
    """With its name forgotten, an output takes the first file of a shell's glob."""
    remedy = "Choose another name, or add --force to replace it."
    for kind, path in outputs.items():
        if path and not force and not kind.may_replace(path):
            raise ValueError(f"{path} is there already, and does not look like {kind.noun}. {remedy}")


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
