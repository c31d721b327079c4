"""Opening a source, and writing the new tokenizer into its folder.

Some models must keep their tokenizer class: BERT's and T5's, which programs name, and those that write the decoder's
prompt, as Whisper's and NLLB's do. Such a class builds its own pattern, so that cannot be widened. And Whisper tells
what an id is by where it lies: text comes first, then the special tokens, and all after them are times.
"""

import shutil
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from ..api.tokenizer import Tokenizer
from ..base import StrPath, _native, without_lines_holding
from ..corpus.texts import weighted_documents
from ..editing.extending import Extension
from ..editing.shrinking import keeping
from ..interop.formats import read_located
from ..interop.protocol import ReadOptions
from ..interop.side_files import Fields, json_of, model_configuration
from ..interop.sources import CHAT_TEMPLATE_FILE, CONFIGURATION_FILE, ROLES_FILE, TOKENIZER_FILE, Folder, located
from ..interop.tokenizer_json.writing import to_tokenizer_json
from ..interop.transformers_folder import write_folder
from ..models import Model
from .architecture import quiet_transformers
from .checkpoint import ONLY_THE_TOKENIZER, Checkpoint, write_json

_CHECKED_DOCUMENTS = 200
_LEADING_SPECIALS = 256  # A retrained vocabulary may start with some, which can stay.
_PROMPTING_METHODS = ("set_prefix_tokens", "set_tgt_lang_special_tokens")


def opened(source: StrPath | Tokenizer, options: ReadOptions) -> tuple[Model, Folder | None]:
    """Return the model, and the folder that was named, if any."""
    if isinstance(source, Tokenizer):
        if options != ReadOptions():
            raise ValueError("`family`, `revision` and `subfolder` are for opening a source. Leave them out.")
        return source.model, None
    file = located(source, options)
    return read_located(file, options), None if Path(source).is_file() else file.folder


def encodable_lines(texts: Any, model: Model) -> Iterator[str]:
    """Leave out the few lines with a byte that the model lacks."""
    lacking = model.vocabulary.lacking_bytes
    for document, weight in weighted_documents(() if texts is None else texts):
        _native.to_utf8(document)
        for text in without_lines_holding(document, lacking):
            yield from (text for _ in range(weight))


def prompting_class(checkpoint: Checkpoint) -> str | None:
    """Return the name of the folder's tokenizer class, if it is one of these."""
    folder = checkpoint.folder
    usual = model_configuration(folder).tokenizer_class or ("WhisperTokenizer" if checkpoint.is_whisper else None)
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


def write_tokenizer(tokenizer: Tokenizer, checkpoint: Checkpoint | None, folder: Path, texts: Iterable[str]) -> None:
    """Where a class must stay, write the source's own settings, and refuse if the class then gives other ids."""
    name = prompting_class(checkpoint) if checkpoint else None
    if checkpoint is None or (name is None and tokenizer.is_lossless):
        write_folder(tokenizer.model, folder)
        return
    source = checkpoint.folder
    (folder / TOKENIZER_FILE).write_bytes(to_tokenizer_json(tokenizer.model))
    settings = json_of(source, CONFIGURATION_FILE, Fields) | ({"tokenizer_class": name} if name else {})
    for key in ("added_tokens_decoder", "auto_map"):  # The first has the old ids.
        settings.pop(key, None)
    roles = json_of(source, ROLES_FILE, Fields)
    if extra := tokenizer.model.roles.extra_special_tokens:  # A class takes its language codes from these.
        for fields in (settings, roles):
            fields.pop("additional_special_tokens", None)
        settings["extra_special_tokens"] = extra
    write_json(folder / CONFIGURATION_FILE, settings)
    if roles:
        write_json(folder / ROLES_FILE, roles)
    if template := source.file(CHAT_TEMPLATE_FILE):
        shutil.copyfile(template, folder / template.name)
    name = name or "its tokenizer class"
    with quiet_transformers() as transformers:
        try:
            loaded = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        except Exception as error:  # Each class fails in its own way.
            raise ValueError(f"{name} does not load with the {CONFIGURATION_FILE} of {source} ({error}).") from None
        # A class reads a Unigram model's scores more exactly than tokenizers does, which can turn a tie round.
        in_order = sorted if tokenizer.model.vocabulary.scores else list
        ours = partial(tokenizer.encode, allowed_special="all")
        theirs = partial(loaded.encode, add_special_tokens=False)
        has_same_ids = all(in_order(theirs(text)) == in_order(ours(text)) for text in islice(texts, _CHECKED_DOCUMENTS))
    if not has_same_ids or not tokenizer.special_tokens.items() <= loaded.get_vocab().items():
        raise ValueError(f"{source} needs {name}, whose ids differ from the new ones. {ONLY_THE_TOKENIZER}")
