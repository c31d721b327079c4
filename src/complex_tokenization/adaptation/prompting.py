"""Models whose tokenizer class writes the decoder's prompt, as Whisper's and NLLB's do. They must keep that class.

Such a class builds its own pattern, so that cannot be widened. And Whisper tells what an id is by where it lies: text
comes first, then the special tokens, and all after them are times.
"""

import shutil
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from ..api.tokenizer import Tokenizer
from ..editing.extending import Extension
from ..editing.shrinking import keeping
from ..interop.side_files import Fields, json_of, model_configuration
from ..interop.sources import CHAT_TEMPLATE_FILE, CONFIGURATION_FILE, ROLES_FILE, TOKENIZER_FILE, Folder
from ..interop.tokenizer_json.writing import to_tokenizer_json
from .architecture import quiet_transformers
from .checkpoint import ONLY_THE_TOKENIZER, write_json

_LEADING_SPECIALS = 256  # A retrained vocabulary may start with some, which can stay.
_PROMPTING_METHODS = ("set_prefix_tokens", "set_tgt_lang_special_tokens")


def is_whisper(folder: Folder) -> bool:
    return model_configuration(folder).model_type == "whisper"


def prompting_class(folder: Folder) -> str | None:
    """Return the name of the folder's tokenizer class, if it is one of these."""
    usual = model_configuration(folder).tokenizer_class or ("WhisperTokenizer" if is_whisper(folder) else None)
    name = str(json_of(folder, CONFIGURATION_FILE, Fields).get("tokenizer_class") or usual).removesuffix("Fast")
    with quiet_transformers() as transformers:
        members = dir(getattr(transformers, name, None))
    return name if any(method in members for method in _PROMPTING_METHODS) else None


def before_the_specials(extension: Extension) -> tuple[Extension, dict[int, int]]:
    """Give the new tokens the ids after the last text token. Return the new id of each old token that made way."""
    added = len(extension.pieces)
    old_size = len(extension.model.vocabulary) - added
    special_ids = extension.model.vocabulary.specials.ids.values()
    first = min((each for each in special_ids if each > _LEADING_SPECIALS), default=old_size)
    moved_ids = {old_id: old_id + added for old_id in range(first, old_size)}
    order = [*range(first), *extension.pieces, *moved_ids]
    model = replace(keeping(extension.model, order), parent_ids=())
    pieces = dict(enumerate(extension.pieces.values(), start=first))
    return replace(extension, model=model, pieces=pieces, uses=extension.uses[order]), moved_ids


def write_for_class(name: str, tokenizer: Tokenizer, source: Folder, folder: Path, samples: Iterable[str]) -> None:
    """Write the tokenizer with the source's own settings, and refuse if the class then gives other ids."""
    (folder / TOKENIZER_FILE).write_bytes(to_tokenizer_json(tokenizer.model))
    settings = json_of(source, CONFIGURATION_FILE, Fields) | {"tokenizer_class": name}
    for key in ("added_tokens_decoder", "auto_map"):  # The first has the old ids.
        settings.pop(key, None)
    write_json(folder / CONFIGURATION_FILE, settings)
    for path in filter(None, map(source.file, (ROLES_FILE, CHAT_TEMPLATE_FILE))):
        shutil.copyfile(path, folder / path.name)
    with quiet_transformers() as transformers:
        try:
            loaded = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        except Exception as error:  # Each class fails in its own way.
            raise ValueError(f"{name} does not load with the {CONFIGURATION_FILE} of {source} ({error}).") from None
        has_same_ids = all(loaded.encode(text, add_special_tokens=False) == tokenizer.encode(text) for text in samples)
    if not has_same_ids or not tokenizer.special_tokens.items() <= loaded.get_vocab().items():
        raise ValueError(f"{source} needs {name}, whose ids differ from the adapted ones. {ONLY_THE_TOKENIZER}")
