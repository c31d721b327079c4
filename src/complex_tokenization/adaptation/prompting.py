"""Models whose tokenizer class writes the decoder's prompt, as Whisper's and NLLB's do. They must keep that class.

Such a class builds its own pattern, so that cannot be widened. And Whisper tells what an id is by where it lies: text
comes first, then the special tokens, and all after them are times.
"""

from __future__ import annotations

import shutil
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from ..api.tokenizer import Tokenizer, model_of
from ..editing.renumber import keeping
from ..interop.folders import CONFIGURATION_FILE, ROLES_FILE, TOKENIZER_FILE, Folder
from ..interop.side_files.configuration import Fields, json_of, model_configuration
from ..interop.tokenizer_json.writing import to_tokenizer_json
from .architecture import quiet_transformers
from .checkpoint import write_json
from .extending import Extension

WHISPER = "WhisperTokenizer"
_PROMPTING_METHODS = ("set_prefix_tokens", "set_tgt_lang_special_tokens")


def prompting_class(folder: Folder) -> str | None:
    """Return the name of the folder's tokenizer class, if it is one of these."""
    of_model = model_configuration(folder)
    name = json_of(folder, CONFIGURATION_FILE, Fields).get("tokenizer_class") or of_model.tokenizer_class
    name = WHISPER if of_model.model_type == "whisper" else str(name).removesuffix("Fast")
    with quiet_transformers() as transformers:
        members = dir(getattr(transformers, name, None))
    return name if any(method in members for method in _PROMPTING_METHODS) else None


def before_the_specials(extension: Extension) -> tuple[Extension, dict[int, int]]:
    """Give the new tokens the ids after the last text token. Return the new id of each old token that made way."""
    first = min(extension.model.vocabulary.specials.ids.values())
    added = len(extension.pieces)
    moved_ids = {old_id: old_id + added for old_id in range(first, len(extension.model.vocabulary) - added)}
    order = [*range(first), *extension.pieces, *moved_ids]
    model = replace(keeping(extension.model, order), parent_ids=())
    pieces = dict(enumerate(extension.pieces.values(), start=first))
    return replace(extension, model=model, pieces=pieces, uses=extension.uses[order]), moved_ids


def write_for_class(name: str, tokenizer: Tokenizer, source: Folder, folder: Path, samples: Iterable[str]) -> None:
    """Write the tokenizer with the source's own settings, and refuse if the class then gives other ids."""
    (folder / TOKENIZER_FILE).write_bytes(to_tokenizer_json(model_of(tokenizer)))
    settings = json_of(source, CONFIGURATION_FILE, Fields) | {"tokenizer_class": name}
    for key in ("added_tokens_decoder", "auto_map"):  # The first has the old ids.
        settings.pop(key, None)
    write_json(folder / CONFIGURATION_FILE, settings)
    if roles := source.file(ROLES_FILE):
        shutil.copyfile(roles, folder / ROLES_FILE)
    with quiet_transformers() as transformers:
        loaded = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        has_same_ids = all(loaded.encode(text, add_special_tokens=False) == tokenizer.encode(text) for text in samples)
    if not has_same_ids or not tokenizer.special_tokens.items() <= loaded.get_vocab().items():
        raise ValueError(
            f"{source} needs {name}, which gives other ids than the adapted tokenizer. To adapt the tokenizer alone, "
            "name its file."
        )
