"""Reading a byte-level BPE tokenizer.json, with every id as it is."""

import errno
import os
from pathlib import Path
from typing import Annotated, Any, NoReturn

import msgspec

from .. import _native
from ..base.extras import import_extra
from ..model.model import Model
from ..model.roles import TOKEN_ROLES, Roles
from ..model.settings import Settings
from ..model.vocabulary import Vocabulary
from ..rules import Rank
from ..storage.lookalikes import FileKind, kind_of_data
from ..storage.model_checks import checked
from ..storage.model_file import json_in
from ..text.normalizers import normalizer_of
from ..text.splitters import NamedPattern, Pretokenizer, Splitter
from .dialects import Step, flattened, only_cuts, splitter_of
from .pretrained import MODEL_FILE
from .reachable_specials import can_be_a_word, may_come_from_nfc
from .tokenizer_json import LETTERS, UNUSED

_Id = Annotated[int, msgspec.Meta(ge=0, lt=_native.MAX_VOCABULARY)]
_BYTES_OF_LETTERS = {ord(letter): byte for byte, letter in LETTERS.items()}
_ALL_LETTERS = frozenset(LETTERS.values())


class _Added(msgspec.Struct):
    id: _Id
    content: str
    special: bool = False
    normalized: bool = False
    single_word: bool = False
    lstrip: bool = False
    rstrip: bool = False


class _File(msgspec.Struct):
    model: dict[str, Any]
    added_tokens: list[_Added] = []
    normalizer: Step | None = None
    pre_tokenizer: Step | None = None
    post_processor: Step | None = None


class _Bpe(msgspec.Struct):
    vocab: dict[str, _Id]
    merges: list[str | tuple[str, str]]
    ignore_merges: bool = False


class UnsupportedError(ValueError):
    pass


def locate(source: str | os.PathLike[str], name: str = "tokenizer.json") -> Path:
    """Find a file of a tokenizer that is given as its tokenizer.json, its folder or its name on the hub."""
    path = Path(source)
    if path.is_dir() or path.is_file():
        return path / name if path.is_dir() else path if name == "tokenizer.json" else path.with_name(name)
    if not isinstance(source, str) or path.is_absolute() or path.suffix == ".json" or len(path.parts) > 2:
        return path
    hub = import_extra("huggingface_hub", "huggingface")
    try:
        return Path(hub.hf_hub_download(source, name))
    except Exception as error:  # The hub's errors have no common base.
        reason = str(error).strip().partition("\n")[0]
        raise OSError(f"{source} is no file or folder, and the hub gave no {name} for it ({reason})") from None


def tokenizer_json_in(source: str | os.PathLike[str]) -> tuple[Path, bytes]:
    """Return a tokenizer.json's path and content. A file that is plainly something else is refused as what it is."""
    path = locate(source)
    if Path(source).is_dir() and not path.exists():
        raise FileNotFoundError(errno.ENOENT, f"Has no tokenizer.json. {_advice_for_folder(Path(source))}", str(source))
    data = json_in(path)
    kind = kind_of_data(data)
    if kind not in (None, FileKind.TOKENIZER_JSON):
        raise kind.refusal(path)
    return path, data


def _advice_for_folder(folder: Path) -> str:
    if (folder / MODEL_FILE).is_file():
        return f"Its model is one of ours: pass {folder / MODEL_FILE} to any command that takes a MODEL, or load it"
    return "Pass a folder that has one, or the tokenizer's own file"


def unreadable(path: Path, data: bytes, reason: str) -> ValueError:
    """Return the error for what could not be read as a tokenizer.json. Only a broken file is worth fetching again."""
    try:
        content = msgspec.json.decode(data)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        if data.lstrip()[:1] in (b"{", b""):
            return ValueError(f"{path} is not a whole tokenizer.json in UTF-8: {reason}. Fetch it again.")
        return ValueError(f"{path} is not JSON. Pass a tokenizer.json, its folder, or its name on the hub.")
    if isinstance(content, dict) and "model" in content:
        return ValueError(f"{path} is not a whole tokenizer.json: {reason}. Pass one as tokenizers saved it.")
    return ValueError(f"{path} is JSON, but no tokenizer.json. Pass that file, its folder, or its name on the hub.")


def read_huggingface(source: str | os.PathLike[str]) -> Model:
    path, data = tokenizer_json_in(source)
    configuration = _configuration(source)
    try:
        file = msgspec.json.decode(data, type=_File)
        return _sound(_model_of(file, configuration))
    except UnsupportedError as error:
        raise ValueError(
            f"{source} cannot be imported, because of {error}. An import needs byte-level BPE with the options of "
            "GPT-2, Llama 3 or Qwen. `ctok evaluate` and `ctok score` need none, and take any tokenizer.json."
        ) from None
    except (msgspec.DecodeError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise unreadable(path, data, reason) from None


def _sound(model: Model) -> Model:
    try:
        return checked(model)
    except (ValueError, msgspec.DecodeError) as error:
        _refuse(f"what a model of ours cannot hold ({str(error).rstrip('.')})")


def _refuse(what: str) -> NoReturn:
    raise UnsupportedError(what)


def _model_of(file: _File, configuration: dict[str, Any]) -> Model:
    if (kind := file.model.get("type", "BPE" if "merges" in file.model else "WordPiece or Unigram")) != "BPE":
        _refuse(f"its {kind} model")
    for option in ("dropout", "byte_fallback", "continuing_subword_prefix", "end_of_word_suffix"):
        if file.model.get(option):
            _refuse(f"its {option}")
    normalizer = _normalizer(file.normalizer)
    settings = Settings("utf8", pretokenizer=_pretokenizer(file.pre_tokenizer), normalizer=normalizer_of(normalizer))
    bpe = msgspec.convert(file.model, _Bpe)
    specials = _special_tokens(file.added_tokens, bpe.vocab, normalizer)
    _check_out_of_reach(specials, bpe, settings)
    by_id = {token_id: _token(name, token_id) for name, token_id in bpe.vocab.items() if name not in specials}
    by_id |= {token_id: text.encode() for text, token_id in specials.items()}
    if len(by_id) < len(bpe.vocab.keys() | specials.keys()):
        _refuse("two tokens that share an id")
    merges = []
    for merge in bpe.merges:
        left, right = merge.split(" ") if isinstance(merge, str) else merge
        if shared := specials.keys() & (left, right, left + right):
            _refuse(f"its added token {min(shared)!r}, which merges make or use too")
        merges.append((bpe.vocab[left], bpe.vocab[right]))
    transformers: dict[str, Any] = {
        role: text for role in TOKEN_ROLES if (text := _text_of(configuration.get(role))) in specials
    }
    transformers |= {key: configuration[key] for key in ("chat_template", "model_max_length") if configuration.get(key)}
    if template := _template(file.post_processor):
        transformers["post_processor"] = template
    tokens = [by_id.get(token_id, b"") for token_id in range(max(by_id) + 1)]
    added_ids = [specials[token.content] for token in file.added_tokens if not token.special]
    last_ranks = tuple(reversed(dict.fromkeys(reversed(merges))))  # A repeated pair has its last rank.
    try:
        roles = msgspec.convert(transformers, Roles)
    except msgspec.ValidationError as error:
        _refuse(f"what a model of ours cannot hold ({error})")
    vocabulary = Vocabulary.of(tokens, specials.values(), added_ids)
    return Model(settings, vocabulary, Rank(last_ranks, bpe.ignore_merges), trained=True, roles=roles)


def _token(name: str, token_id: int) -> bytes:
    if not _ALL_LETTERS.issuperset(name):
        return b"" if name == UNUSED.format(token_id) else _refuse(f"its token {name!r}, which is not byte-level")
    return name.translate(_BYTES_OF_LETTERS).encode("latin-1")


def _normalizer(step: Step | None) -> str | None:
    if step and step["type"] == "Sequence":
        return max(map(_normalizer, step["normalizers"]), key=bool, default=None)
    return None if not step else "nfc" if step["type"] == "NFC" else _refuse(f"its {step['type']} normalizer")


def _pretokenizer(config: Step | None) -> Pretokenizer:
    steps = list(flattened(config)) if config else []
    for step in steps[:-1] if steps and steps[-1]["type"] == "ByteLevel" else steps:
        if not only_cuts(step):
            _refuse(f"its {step['type']} pre-tokenizer" + (" with Removed" if "behavior" in step else ""))
    if not steps or steps[-1]["type"] != "ByteLevel":
        _refuse("its lack of a last ByteLevel pre-tokenizer")
    if steps[-1].get("add_prefix_space", True):
        _refuse("its add_prefix_space, which changes the text")
    splitters: list[Splitter] = list(map(splitter_of, steps[:-1]))
    return Pretokenizer.of([*splitters, NamedPattern("gpt2")] if steps[-1].get("use_regex", True) else splitters)


def _special_tokens(added: list[_Added], vocab: dict[str, int], normalizer: str | None) -> dict[str, int]:
    early = [token.content for token in added if not token.normalized]
    for token in added:
        for option in ("single_word", "lstrip", "rstrip"):
            if getattr(token, option):
                _refuse(f"the {option} of its added token {token.content!r}")
        # tokenizers looks for these in a second pass, which is the same only if nothing can come between.
        if token.normalized and (normalizer or any(_can_overlap(token.content, other) for other in early)):
            _refuse(f"its added token {token.content!r}, which is `normalized`")
    # tokenizers does not read an added token's id: it takes the vocabulary's, or else the next.
    specials: dict[str, int] = {}
    next_id = len(vocab)
    for token in added:
        if token.content not in specials:
            specials[token.content] = vocab.get(token.content, next_id)
            next_id = max(next_id, specials[token.content] + 1)
    return specials


def _check_out_of_reach(specials: dict[str, int], bpe: _Bpe, settings: Settings) -> None:
    """Refuse an added token that the BPE model also gives for another text, since ours never would."""
    for text in specials:
        is_looked_up = text in bpe.vocab and (len(text) == 1 or bpe.ignore_merges)
        if not (is_looked_up and _ALL_LETTERS.issuperset(text)):
            continue
        if text.isascii():
            is_reached = (
                bool(settings.normalizer) and may_come_from_nfc(text) and can_be_a_word(text, settings.pretokenizer)
            )
        else:  # Its letters stand for other bytes.
            is_reached = len(text) > 1 and _native.is_utf8(_token(text, specials[text]))
        if is_reached:
            _refuse(f"its added token {text!r}, which other text gets the id of too")


def _can_overlap(late: str, early: str) -> bool:
    return early in late or any(early.startswith(late[start:]) for start in range(1, len(late)))


def _template(step: Step | None) -> Step | None:
    """Return what adds special tokens around a text. It is no part of encoding, and is only kept for export."""
    if step and step["type"] == "Sequence":
        return next(filter(None, map(_template, step["processors"])), None)
    if step and step["type"] not in ("TemplateProcessing", "ByteLevel"):
        _refuse(f"its {step['type']} post-processor")
    return step if step and step["type"] == "TemplateProcessing" else None


def _text_of(token: object) -> object:
    return token.get("content") if isinstance(token, dict) else token


def _configuration(source: str | os.PathLike[str]) -> dict[str, Any]:
    if Path(source).is_file() and Path(source).name != "tokenizer.json":  # What lies beside it is not its own.
        return {}
    text = _optional_text(source, "tokenizer_config.json")
    try:
        configuration = msgspec.json.decode(text or "{}", type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError) as error:
        raise _damaged(source, "tokenizer_config.json", error) from None
    template = _optional_text(source, "chat_template.jinja")
    return configuration | {"chat_template": template or configuration.get("chat_template")}


def _optional_text(source: str | os.PathLike[str], name: str) -> str | None:
    try:
        return locate(source, name).read_text(encoding="utf-8-sig")
    except OSError:
        return None
    except UnicodeError as error:
        raise _damaged(source, name, error) from None


def _damaged(source: str | os.PathLike[str], name: str, error: Exception) -> ValueError:
    return ValueError(f"The {name} of {source} cannot be read ({error}). Mend it, or remove it to import without it.")
