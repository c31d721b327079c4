"""Reading a byte-level BPE tokenizer.json, with every id as it is."""

from typing import Any

import msgspec

from ...model.model import Model
from ...model.roles import Roles
from ...model.rule import IdMerge
from ...model.settings import Settings
from ...model.vocabulary import Vocabulary
from ...rules import Rank
from ...storage.model_checks import checked
from ...text.normalizers import normalizer_of
from ..finding import tokenizer_json_in, unreadable
from ..protocol import Source
from ..side_files import Configuration, configured_roles, read_configuration
from .added_tokens import check_out_of_reach, ids_of_added_tokens
from .letters import UNUSED, bytes_of, is_byte_level
from .records import Bpe, File, UnsupportedError
from .steps import normalizer_name, pretokenizer_of, template_step


def read_tokenizer_json(source: Source) -> Model:
    path, data = tokenizer_json_in(source)
    configuration = read_configuration(source)
    try:
        file = msgspec.json.decode(data, type=File)
        return _model_of(file, configuration)
    except UnsupportedError as error:
        raise ValueError(
            f"{source} cannot be imported, because of {error}. An import needs byte-level BPE with the options of "
            "GPT-2, Llama 3 or Qwen. `ctok evaluate` and `ctok score` need none, and take any tokenizer.json."
        ) from None
    except KeyError as error:
        raise unreadable(path, data, f"it lacks {error}") from None
    except (msgspec.DecodeError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise unreadable(path, data, str(error).rstrip(".")) from None


def _model_of(file: File, configuration: Configuration) -> Model:
    _check_plain_bpe(file.model)
    normalizer = normalizer_of(normalizer_name(file.normalizer))
    settings = Settings("utf8", pretokenizer=pretokenizer_of(file.pre_tokenizer), normalizer=normalizer)
    bpe = msgspec.convert(file.model, Bpe)
    specials = ids_of_added_tokens(file.added_tokens, bpe, settings)
    check_out_of_reach(specials, bpe, settings)
    tokens = _tokens_by_id(bpe, specials)
    rule = Rank(_merges(bpe, specials), bpe.ignore_merges)
    roles = _roles(file, configuration, specials)
    added_ids = [specials[token.content] for token in file.added_tokens if not token.special]
    vocabulary = Vocabulary.of(tokens, specials.values(), added_ids)
    try:
        return checked(Model(settings, vocabulary, rule, trained=True, roles=roles))
    except (ValueError, msgspec.DecodeError) as error:
        raise _cannot_hold(error) from None


def _check_plain_bpe(model: dict[str, Any]) -> None:
    likely_type = "BPE" if "merges" in model else "WordPiece or Unigram"  # Old files do not say.
    model_type = model.get("type", likely_type)
    if model_type != "BPE":
        raise UnsupportedError(f"its {model_type} model")
    for option in ("dropout", "byte_fallback", "continuing_subword_prefix", "end_of_word_suffix"):
        if model.get(option):
            raise UnsupportedError(f"its {option}")


def _tokens_by_id(bpe: Bpe, specials: dict[str, int]) -> list[bytes]:
    by_id = {token_id: _token(name, token_id) for name, token_id in bpe.vocab.items() if name not in specials}
    by_id |= {token_id: text.encode() for text, token_id in specials.items()}
    names = bpe.vocab.keys() | specials.keys()
    if len(by_id) < len(names):
        raise UnsupportedError("two tokens that share an id")
    return [by_id.get(token_id, b"") for token_id in range(max(by_id) + 1)]


def _token(name: str, token_id: int) -> bytes:
    if is_byte_level(name):
        return bytes_of(name)
    if name == UNUSED.format(token_id):
        return b""
    raise UnsupportedError(f"its token {name!r}, which is not byte-level")


def _merges(bpe: Bpe, specials: dict[str, int]) -> tuple[IdMerge, ...]:
    merges = []
    for merge in bpe.merges:
        left, right = merge.split(" ") if isinstance(merge, str) else merge
        shared = specials.keys() & (left, right, left + right)
        if shared:
            raise UnsupportedError(f"its added token {min(shared)!r}, which merges make or use too")
        merges.append((bpe.vocab[left], bpe.vocab[right]))
    last_first = dict.fromkeys(reversed(merges))  # A repeated pair has its last rank.
    return tuple(reversed(last_first))


def _roles(file: File, configuration: Configuration, specials: dict[str, int]) -> Roles:
    template = template_step(file.post_processor)
    try:
        roles = msgspec.convert({"post_processor": template}, Roles)
        return configured_roles(roles, configuration, specials)
    except msgspec.ValidationError as error:
        raise _cannot_hold(error) from None


def _cannot_hold(error: Exception) -> UnsupportedError:
    reason = str(error).rstrip(".")
    return UnsupportedError(f"what a model of ours cannot hold ({reason})")
