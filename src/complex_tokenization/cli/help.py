"""The headings under which --help lists a command's options."""

from collections import defaultdict
from typing import Any

from typer.core import TyperCommand

_OPTIONS_UNDER = {
    "The tokenizer": "--from --variant --units --pretokenizer --keep-pattern --widen-pattern --script --normalizer "
    "--tie-break --merge-size --disconnected-merges --whole-words --max-words",
    "Tokens to have, or not to have": "--special --reserved --split-digits --require --ban --cover "
    "--character-coverage --min-count --min-frequency --max-token-bytes",
    "Mixing the sources": "--temperature --share --weight --parity --ordinary-merges",
    "The transformer of --lm transformer": "--compose --layers --width --context --passes --batch-size "
    "--learning-rate --decay-passes --seed --device",
    "Roles and templates": "--bos-token --eos-token --pad-token --chat-template --add-bos-token --add-eos-token "
    "--add-prefix-space",
    "Opening another library's model": "--family --revision --subfolder",
    "Reading text": "--documents --field --format --encoding --on-error --header --quoting",
    "Running": "--threads --dask --progress",
}
_HEADING_OF = {option: heading for heading, options in _OPTIONS_UNDER.items() for option in options.split()}


def help_sections(command: TyperCommand, context: Any) -> dict[str, list[tuple[str, str]]]:
    """Return the rows under each heading. An option that would stand alone goes with the command's own."""
    by_heading = defaultdict(list)
    for parameter in command.get_params(context):
        if row := parameter.get_help_record(context):
            if parameter.param_type_name == "argument":
                by_heading["Arguments"].append((row[0].split()[0], row[1]))  # Without its Python type.
            else:
                by_heading[_heading_of(parameter.opts[0], command)].append(row)
    sections = {heading: by_heading[heading] for heading in ("Arguments", "Options")}
    for heading in _OPTIONS_UNDER:
        if len(by_heading[heading]) > 1:
            sections[heading] = by_heading[heading]
        else:
            sections["Options"][-1:-1] = by_heading[heading]  # Before --help.
    return sections


def _heading_of(option: str, command: TyperCommand) -> str:
    """Where tokens are made, the end token is one of them. Elsewhere it is a role."""
    if option == "--eos-token" and any("--special" in parameter.opts for parameter in command.params):
        return _HEADING_OF["--special"]
    return _HEADING_OF.get(option, "Options")
