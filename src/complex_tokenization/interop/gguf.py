"""The tokenizer in a GGUF file, as llama.cpp runs it. A model is written only if it would give the very same ids."""

import errno
import re
import struct
import subprocess
import sys
from collections.abc import Collection
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import msgspec

from ..base import MAX_VOCABULARY, InexactError, import_extra, packaged_table, replacing, replacing_path
from ..base._native import Prefix, last_pairs_by_merge
from ..models import Kind, Roles, Settings, chat_template_of
from ..models.model import Model, RankedPairs
from ..models.safe_cuts import cuts_nothing_that_matters, with_harmless_cuts
from ..rules import Rank
from ..text import NFC, PATTERNS, WITH_SPACE_MARKER, Matching, Pretokenizer
from . import gguf_converter
from .dialects import check_known_to_llama_cpp
from .named_bpe import Added, named_bpe, names_of
from .protocol import UnsupportedError, WriteOptions, checked_import, loses_text, with_tokens_around
from .sentencepiece import TYPE_OF_KIND, TokenType, pairs_by_score, scores_of_merges
from .sources import Located


class Pre(msgspec.Struct):
    """A table of llama_cpp.toml, which explains its fields."""

    names: list[str]
    patterns: tuple[str, ...]
    ignore_merges: bool = False
    adds_bos: bool = False


_KNOWN = packaged_table("interop/llama_cpp.toml")
PRE = {name: pre for pre in msgspec.convert(_KNOWN["pretokenizers"], list[Pre]) for name in pre.names}
EXACT_PRE: list[str] = _KNOWN["written_names"]

_PREFIX = "tokenizer.ggml."
_TEMPLATE = "tokenizer.chat_template"
_LIST_HEADER = struct.Struct("<IQ")
_LENGTH = struct.Struct("<Q")
_ROLE_KEYS: dict[str, str] = _KNOWN["role_keys"]
_LOSSY_MODELS = {"bert": "BERT", "t5": "XLM-R, T5 and NLLB"}
_UNSTRIPPED_IN_PHI3 = ("<unk>", "<s>", "<|endoftext|>")


class Keys(msgspec.Struct):
    """Without their prefix."""

    model: str
    tokens: Annotated[list[str], msgspec.Meta(max_length=MAX_VOCABULARY)]
    pre: str | None = None
    token_type: list[int] | None = None
    scores: list[float] | None = None
    merges: list[str] = []
    add_space_prefix: bool | None = None
    remove_extra_whitespaces: bool = False
    add_bos_token: bool | None = None
    add_eos_token: bool = False
    # From other keys.
    role_ids: dict[str, int] = {}
    model_name: str = ""
    chat_templates: dict[str, str] = {}


def read(file: Located) -> Model:
    keys = _keys_in(file)
    try:
        model = _model_of(keys)
    except KeyError as error:
        raise ValueError(f"{file.name} has a merge of {error}, which is no token. Convert it again.") from None
    return checked_import(replace(model, roles=_roles(keys, model)))


def _keys_in(file: Located) -> Keys:
    """The weights are mapped, and never read."""
    gguf = import_extra("gguf", "gguf")
    if not file.path.is_file():
        raise ValueError(f"{file.name} is a pipe, which a GGUF file cannot be read from. Pass the file itself.")
    try:
        fields = _metadata_reader(gguf)(file.path).fields
        values = {key: field.contents() for key, field in fields.items() if key.startswith(("tokenizer.", "general."))}
    except (ValueError, LookupError, OverflowError, RecursionError, struct.error) as error:
        raise ValueError(f"{file.name} is not a whole GGUF file ({error}). Fetch it again.") from None
    if f"{_PREFIX}tokens" not in values:
        raise ValueError(f"{file.name} holds no tokenizer. Pass the model's own file, or the first of its parts.")
    keys = {key.removeprefix(_PREFIX): value for key, value in values.items() if key.startswith(_PREFIX)}
    keys["role_ids"] = {role: keys[key] for role, key in _ROLE_KEYS.items() if key in keys}
    keys["model_name"] = values.get("general.name", "")
    templates = (key for key in values if f"{key}.".startswith(f"{_TEMPLATE}."))
    keys["chat_templates"] = {key[len(_TEMPLATE) + 1 :] or "default": values[key] for key in templates}
    try:
        return msgspec.convert(keys, Keys)
    except msgspec.ValidationError as error:
        raise ValueError(f"{file.name} has a damaged tokenizer ({error}). Convert or fetch it again.") from None


def _metadata_reader(gguf: Any) -> Any:
    class MetadataReader(gguf.GGUFReader):  # type: ignore[misc]
        def _build_tensors(self, *arguments: object) -> None:
            """Their types may be newer than the library."""

        def _get(self, offset: int, dtype: Any, count: int = 1, override_order: str | None = None) -> Any:
            """The library would read on past the end, for as many items as a damaged file claims."""
            values = super()._get(offset, dtype, count, override_order)
            if len(values) < count:
                raise ValueError("it ends too early")
            return values

        def _get_field_parts(self, offset: int, raw_type: int) -> Any:
            """The library makes NumPy arrays of each item of a list, which takes half a minute for Gemma."""
            if raw_type != gguf.GGUFValueType.ARRAY or self.endianess != gguf.GGUFEndian.LITTLE:
                return super()._get_field_parts(offset, raw_type)
            item_type, count = _LIST_HEADER.unpack_from(self.data, offset)
            start = offset + _LIST_HEADER.size
            if item_type == gguf.GGUFValueType.STRING:
                parts, end = _strings_in(memoryview(self.data), start, count)
            elif item_type in self.gguf_scalar_to_np:
                parts = [self._get(start, self.gguf_scalar_to_np[item_type], count)]
                end = start + parts[0].nbytes
            else:
                return super()._get_field_parts(offset, raw_type)
            return end - offset, parts, range(len(parts)), [gguf.GGUFValueType.ARRAY, gguf.GGUFValueType(item_type)]

    return MetadataReader


def _strings_in(data: memoryview, at: int, count: int) -> tuple[list[Any], int]:
    """Return them, and where they end."""
    if count > 4 * MAX_VOCABULARY:
        raise ValueError(f"it claims a list of {count:,} texts")
    strings = []
    for _ in range(count):
        start = at + _LENGTH.size
        at = start + _LENGTH.unpack_from(data, at)[0]
        strings.append(data[start:at])
    return strings, at


def _model_of(keys: Keys) -> Model:
    if keys.model in _LOSSY_MODELS:
        raise loses_text("its normalizer", _LOSSY_MODELS[keys.model])
    if keys.remove_extra_whitespaces:
        raise loses_text("its remove_extra_whitespaces")
    names, added = _tokens(keys)
    size = len(keys.tokens)
    if keys.model == "llama":
        if keys.scores is None or len(keys.scores) != size:
            raise UnsupportedError("its lack of a score for each token")
        normalizer = WITH_SPACE_MARKER[Prefix.never if keys.add_space_prefix is False else Prefix.always]
        model = named_bpe(names, (), added, Settings("characters", normalizer=normalizer), size=size)
        return with_harmless_cuts(replace(model, rule=Rank(pairs_by_score(model, keys.scores))))
    halves = (merge.partition(" ") for merge in keys.merges)
    merges = [(left, right) for left, _, right in halves]
    if keys.model == "gemma4":
        settings = Settings("characters", normalizer=WITH_SPACE_MARKER[Prefix.never])
        return with_harmless_cuts(named_bpe(names, merges, added, settings, size=size))
    if keys.model != "gpt2":
        raise UnsupportedError(f"its {keys.model} model")
    if keys.pre not in PRE:
        raise UnsupportedError(f"its pattern {keys.pre!r}, which we lack" if keys.pre else "its lack of a pattern")
    pre = PRE[keys.pre]
    settings = Settings("utf8", pretokenizer=Pretokenizer.of(pre.patterns))
    return named_bpe(names, merges, added, settings, pre.ignore_merges, size)


def _tokens(keys: Keys) -> tuple[dict[str, int], dict[str, Added]]:
    """Return the ids of all names, and the tokens that are found in a text first."""
    types = keys.token_type or [TokenType.NORMAL] * len(keys.tokens)
    if len(types) != len(keys.tokens):
        raise UnsupportedError("its lack of a type for each token")
    is_phi3 = any(name in keys.model_name.lower() for name in ("phi-3", "phi3"))  # No key holds the flags.
    names: dict[str, int] = {}
    added: dict[str, Added] = {}
    for token_id, (name, token_type) in enumerate(zip(keys.tokens, types, strict=True)):
        if token_type == TokenType.UNUSED or not name:
            continue
        if name in names:
            raise UnsupportedError(f"its token {name!r}, which it has twice")
        names[name] = token_id
        if token_type in (TokenType.UNKNOWN, TokenType.CONTROL, TokenType.USER_DEFINED):
            matching = Matching(rstrip=is_phi3 and name not in _UNSTRIPPED_IN_PHI3)
            added[name] = Added(token_id, token_type != TokenType.USER_DEFINED, matching)
    return names, added


def _roles(keys: Keys, model: Model) -> Roles:
    is_sentencepiece = keys.model == "llama"
    defaults = {"unk_token": 0, "bos_token": 1, "eos_token": 2} if is_sentencepiece else {}
    special_ids = model.vocabulary.specials.ids
    texts = {token_id: text for text, token_id in special_ids.items()}
    named = {role: texts[token_id] for role, token_id in (defaults | keys.role_ids).items() if token_id in texts}
    roles = msgspec.convert({**named, "chat_template": chat_template_of(keys.chat_templates)}, Roles)
    adds_bos = keys.add_bos_token
    if adds_bos is None:
        adds_bos = is_sentencepiece or (keys.pre in PRE and PRE[keys.pre].adds_bos)
    return with_tokens_around(roles, special_ids, adds_bos, keys.add_eos_token)


# llama.cpp has no list of end tokens, but it stops at the token of each of these keys.
_END_KEYS = tuple(f"{role}_token_id" for role in ("eos", "eot", "eom", "fim_pad", "fim_rep", "fim_sep"))
_TAKEN_FOR_SPECIAL = re.compile(_KNOWN["taken_for_special"])
_USE_QWEN35 = "Train BPE with `pretokenizer='qwen35'`, which keeps marks with their letters."


def write(model: Model, path: Path, options: WriteOptions) -> tuple[str, dict[str, Any]]:
    from .transformers_folder import check_fits_weights, end_ids_of_weights

    weights, llama_cpp = options.get("weights"), options.get("llama_cpp")
    if (weights is None) != (llama_cpp is None):
        raise ValueError("llama.cpp's own code converts the weights, so give both folders: `weights` and `llama_cpp`.")
    keys = convert(model)
    if weights is None or llama_cpp is None:
        _write_without_weights(keys, path)
        note = "It holds the tokenizer alone. For a model that generates, add `weights` and `llama_cpp`."
    else:
        weights = Path(weights)
        check_fits_weights(model, weights)
        keys = _with_end_ids(keys, end_ids_of_weights(model, weights))
        _write_with_weights(keys, path, weights, Path(llama_cpp))
        note = "It holds the weights too."
    if "eos_token_id" not in keys:
        note += " It names no `eos_token`, so llama.cpp will take an ordinary token for the end of a text."
    return note, {}


def _write_without_weights(keys: dict[str, Any], path: Path) -> None:
    gguf = import_extra("gguf", "gguf")
    with replacing(path) as file, TemporaryDirectory() as folder:
        whole = Path(folder, "tokenizer.gguf")
        with closing(gguf.GGUFWriter(whole, "llama")) as writer:  # llama.cpp opens no file without an architecture.
            gguf_converter.add_tokenizer(writer, keys, len(keys["tokens"]))
            writer.write_header_to_file()
            writer.write_kv_data_to_file()
        file.write(whole.read_bytes())


def _write_with_weights(keys: dict[str, Any], path: Path, weights: Path, llama_cpp: Path) -> None:
    script = llama_cpp / "convert_hf_to_gguf.py"
    if not script.is_file():
        advice = f"Has no {script.name}. Pass a copy of llama.cpp's source, as `git clone` gives it"
        raise FileNotFoundError(errno.ENOENT, advice, str(llama_cpp))
    if not (weights / "config.json").is_file():
        advice = "Has no config.json. Pass the folder that the model's save_pretrained wrote as `weights`"
        raise FileNotFoundError(errno.ENOENT, advice, str(weights))
    with replacing_path(path) as draft:
        # -P keeps this folder's modules from hiding those of the converter.
        command = [sys.executable, "-P", gguf_converter.__file__, str(script)]
        command += ["--outfile", str(draft), "--", str(weights)]
        result = subprocess.run(command, input=msgspec.json.encode(keys), capture_output=True, check=False)
        if result.returncode != 0:
            last_lines = result.stderr.decode(errors="replace").strip().splitlines()[-3:]
            unindented = " ".join(line for line in last_lines if not line.startswith((" ", "INFO:")))
            raise ValueError(
                f"llama.cpp's converter failed on {weights}: {unindented.rstrip('.')}. It needs an architecture that "
                "llama.cpp knows, and the packages in llama.cpp's requirements.txt."
            )


def convert(model: Model) -> dict[str, Any]:
    """Return the keys without their prefix, and `chat_template` beside them."""
    if not model.is_lossless:
        raise InexactError("it loses text, and llama.cpp loses it in ways of its own")
    if not model.merges:
        raise InexactError("it has no merges, and searches by scores there lose text or differ on ties", _USE_QWEN35)
    pairs = model.ranked_pairs
    if model.settings.normalizer is NFC:
        remedy = "" if isinstance(model.rule, Rank) else "Train it without a normalizer."
        raise InexactError("it brings text to NFC, which llama.cpp does not", remedy)
    keys = _sentencepiece_keys(model, pairs) if model.settings.has_space_marker else _byte_level_keys(model, pairs)
    _check_found_alike(model, keys["tokens"])
    vocabulary = model.vocabulary
    types = [TYPE_OF_KIND[vocabulary.kinds.get(token_id, Kind.ORDINARY)] for token_id in range(len(vocabulary))]
    for alias in vocabulary.aliases.values():
        types[alias.id] = TokenType.CONTROL if alias.special else TokenType.USER_DEFINED
    return {**keys, "token_type": list(map(int, types)), **_role_keys(model)}


def _with_end_ids(keys: dict[str, Any], end_ids: list[int]) -> dict[str, Any]:
    """Return the keys under which generation stops at these ids too."""
    own = [keys["eos_token_id"]] if "eos_token_id" in keys else []
    ends = list(dict.fromkeys(own + end_ids))
    if len(ends) > len(_END_KEYS):
        advice = "List fewer as eos_token_id in the weights' generation_config.json"
        raise ValueError(f"The model has {len(ends)} end tokens, and a GGUF file holds {len(_END_KEYS)}. {advice}.")
    start = {"bos_token_id": ends[0]} if ends else {}
    return start | keys | dict(zip(_END_KEYS, ends, strict=False))


def _byte_level_keys(model: Model, pairs: RankedPairs) -> dict[str, Any]:
    if model.settings.units == "characters":
        raise InexactError("its units are characters, and llama.cpp's patterns go with bytes", _USE_QWEN35)
    pre = _pre_for(model, pairs)
    check_known_to_llama_cpp(model.vocabulary, (PATTERNS[name] for name in PRE[pre].patterns))
    names = names_of(model)
    merges = [f"{names[left]} {names[right]}" for left, right in pairs.merges]
    return {"model": "gpt2", "pre": pre, "tokens": names, "merges": merges, "clean_spaces": False}


def _pre_for(model: Model, pairs: RankedPairs) -> str:
    pretokenizer = model.phase.pretokenizer.recognised()
    names = [name for name in EXACT_PRE if Pretokenizer.of(PRE[name].patterns) == pretokenizer]
    if not names:
        is_namesake = str(pretokenizer) in ("gpt4o", "tekken")
        why = "the one of that name there cuts at marks or misreads case" if is_namesake else "a file cannot add one"
        raise InexactError(f"llama.cpp lacks its pattern, {pretokenizer}: {why}", _USE_QWEN35)
    takes_whole_words = False
    if pairs.ignore_merges:  # That matters only if merging misses a token.
        tokens = model.vocabulary.ordinary_tokens
        last_pairs = last_pairs_by_merge(tokens, pairs.merges, False)
        takes_whole_words = any(len(token) > 1 and not pair for token, pair in zip(tokens, last_pairs, strict=True))
    for name in names:
        if PRE[name].ignore_merges == takes_whole_words:
            return name
    raise InexactError(f"it looks whole words up before merging, which llama.cpp cannot under {pretokenizer}")


def _sentencepiece_keys(model: Model, pairs: RankedPairs) -> dict[str, Any]:
    vocabulary = model.vocabulary
    prefix = model.settings.prefix
    if prefix not in (Prefix.never, Prefix.always):
        raise InexactError("llama.cpp would double a text's first space", "Export its tokenizer.model instead.")
    if model.settings.units != "characters" or pairs.ignore_merges or not cuts_nothing_that_matters(model):
        raise InexactError("it cuts a text into words, and llama.cpp merges a SentencePiece text whole")
    if vocabulary.lacking_bytes:
        raise InexactError("it lacks some bytes")
    names = names_of(model)
    for token_id in vocabulary.ids_of_kind(Kind.ADDED):  # llama.cpp finds these before it marks the spaces.
        names[token_id] = vocabulary.tokens[token_id].decode()
    scores = scores_of_merges(model, "llama.cpp")
    return {"model": "llama", "tokens": names, "scores": scores, "add_space_prefix": prefix is Prefix.always}


def _check_found_alike(model: Model, names: list[str]) -> None:
    vocabulary = model.vocabulary
    specials = vocabulary.specials.ids
    has_prefix = model.settings.prefix is not Prefix.never
    for text, token_id in specials.items():
        matching = vocabulary.matching_of(text)
        if matching.lstrip or matching.rstrip:
            raise InexactError(f"its added token {text!r} takes the spaces beside it")
        if matching.is_late and has_prefix:
            raise InexactError(f"llama.cpp would put a space after its added token {text!r}")
        if names[token_id] != text or "\0" in text:
            raise InexactError(f"its added token {text!r} would not be found there")
    _check_no_overlap(specials)
    for token_id, name in enumerate(names):
        if token_id not in vocabulary.kinds and name not in specials and _TAKEN_FOR_SPECIAL.fullmatch(name):
            raise InexactError(f"llama.cpp would take its ordinary token {name!r} for a special one")


def _check_no_overlap(texts: Collection[str]) -> None:
    """Refuse a text that ends as another, no shorter, begins. Among runs of one character that changes nothing."""
    by_beginning: dict[str, list[str]] = {}
    for text in texts:
        for end in range(1, len(text)):
            by_beginning.setdefault(text[:end], []).append(text)
    for first in texts:
        for start in range(1, len(first)):
            for second in by_beginning.get(first[start:], ()):
                if second != first and len(second) >= len(first) and len({*first, *second}) > 1:
                    reason = f"its special token {second!r} can begin within {first!r}, and llama.cpp takes the longer"
                    raise InexactError(reason, "Give one of them another text.")


def _role_keys(model: Model) -> dict[str, Any]:
    roles = model.roles
    ids = model.vocabulary.specials.ids
    keys: dict[str, Any] = {key: ids[text] for role, key in _ROLE_KEYS.items() if (text := getattr(roles, role)) in ids}
    for role, added in zip(("bos", "eos"), roles.ids_around(), strict=True):
        if added:
            keys.setdefault(f"{role}_token_id", added[0])
        if added and added != [keys[f"{role}_token_id"]]:
            remedy = f"Say what to add, with `add_{role}_token=True` or `add_{role}_token=False`."
            raise InexactError(f"it puts other tokens around a text than its {role}_token", remedy)
        keys[f"add_{role}_token"] = bool(added)
    if "eos_token_id" in keys:  # Or llama.cpp would take id 11 for the start of a text.
        keys.setdefault("bos_token_id", keys["eos_token_id"])
    return {**keys, "chat_template": roles.chat_template}
