import json
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from ..display import printable
from ..formats.atomic import replacing
from ..interop.export import exactly
from ..interop.pretrained import save_pretrained
from ..interop.tiktoken_file import to_rank_file, to_tiktoken_arguments
from ..interop.tokenizer_json import to_tokenizer_json
from ..tokenizer import Tokenizer
from .options import ModelArgument, check_outputs


class Format(StrEnum):
    huggingface = "huggingface"
    tiktoken = "tiktoken"
    transformers = "transformers"


_BY_EXTENSION = {".json": Format.huggingface, ".tiktoken": Format.tiktoken}
_Role = Annotated[str | None, typer.Option(metavar="TOKEN", help="For a folder: the special token in this role.")]


def export(
    model: ModelArgument,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="PATH", help="NAME.json, NAME.tiktoken, or a folder.")
    ],
    format: Annotated[Format | None, typer.Option(help="What to write.  [default: by the output's name]")] = None,
    bos_token: _Role = None,
    eos_token: _Role = None,
    pad_token: _Role = None,
    chat_template: Annotated[Path | None, typer.Option(metavar="FILE", help="For a folder: a Jinja template.")] = None,
) -> None:
    """Write a model for other libraries, with the very same ids.

    tokenizer.json and tiktoken express plain BPE only. A folder for transformers takes any model.
    """
    loaded = Tokenizer.load(model)._model
    format = format or _BY_EXTENSION.get(output.suffix.lower(), Format.transformers)
    roles = {"bos_token": bos_token, "eos_token": eos_token, "pad_token": pad_token}
    check_outputs([output], [model])
    if format is Format.transformers:
        template = chat_template.read_text(encoding="utf-8-sig") if chat_template else None
        is_standard = save_pretrained(loaded, output, roles, template)
        note = "Its files are standard." if is_standard else "It needs this package, and trust_remote_code=True."
    elif chat_template or any(roles.values()):
        raise ValueError("Only --format transformers holds the roles of tokens and a chat template.")
    elif format is Format.huggingface:
        with exactly("tokenizer.json"), replacing(output) as file:
            file.write(to_tokenizer_json(loaded))
        note = "Load it with tokenizers.Tokenizer.from_file."
    else:
        with exactly("tiktoken"), replacing(output) as file:
            arguments = to_tiktoken_arguments(loaded)
            file.write(to_rank_file(arguments.pop("mergeable_ranks")))
        print(json.dumps(arguments))
        note = "A rank file holds no pattern or special tokens, so those are printed."
    print(f"Wrote {printable(str(output))}. {note}", file=sys.stderr)
