"""Reading the tokenizer of a GGUF file."""

from dataclasses import replace

import msgspec

from ...base._native import Prefix
from ...model.model import Model
from ...model.roles import Roles, chat_template_of
from ...model.safe_cuts import with_harmless_cuts
from ...model.settings import Settings
from ...text.normalizers import WITH_SPACE_MARKER
from ...text.specials import Matching
from ...text.splitters import Pretokenizer
from ..named_bpe import Added, named_bpe, sound
from ..protocol import ReadOptions, UnsupportedError, loses_text, with_tokens_around
from ..sentencepiece import scored_bpe
from ..sources import Located
from .keys import PRE, ROLE_KEYS, Keys, TokenType, keys_in

_LOSSY_MODELS = {"bert": "BERT", "t5": "XLM-R, T5 and NLLB"}
_UNSTRIPPED_IN_PHI3 = ("<unk>", "<s>", "<|endoftext|>")


def read(file: Located, options: ReadOptions) -> Model:
    keys = keys_in(file)
    try:
        model = _model_of(keys)
    except KeyError as error:
        raise ValueError(f"{file.name} has a merge of {error}, which is no token. Convert it again.") from None
    return sound(replace(model, roles=_roles(keys, model)))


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
        return scored_bpe(names, keys.scores, added, has_prefix=keys.add_space_prefix is not False)
    if keys.model == "gemma4":
        settings = Settings("characters", normalizer=WITH_SPACE_MARKER[Prefix.never])
        return with_harmless_cuts(named_bpe(names, _merges(keys), added, settings, size=size))
    if keys.model != "gpt2":
        raise UnsupportedError(f"its {keys.model} model")
    if keys.pre not in PRE:
        raise UnsupportedError(f"its pattern {keys.pre!r}, which we lack" if keys.pre else "its lack of a pattern")
    pre = PRE[keys.pre]
    settings = Settings("utf8", pretokenizer=Pretokenizer.of(pre.patterns))
    return named_bpe(names, _merges(keys), added, settings, pre.ignore_merges, size)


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


def _merges(keys: Keys) -> list[tuple[str, str]]:
    halves = (merge.partition(" ") for merge in keys.merges)
    return [(left, right) for left, _, right in halves]


def _roles(keys: Keys, model: Model) -> Roles:
    is_sentencepiece = keys.model == "llama"
    role_ids = {role: getattr(keys, key) for role, key in ROLE_KEYS.items()}
    defaults = {"unk_token": 0, "bos_token": 1, "eos_token": 2} if is_sentencepiece else {}
    given = defaults | {role: token_id for role, token_id in role_ids.items() if token_id is not None}
    special_ids = model.vocabulary.specials.ids
    texts = {token_id: text for text, token_id in special_ids.items()}
    named = {role: texts[token_id] for role, token_id in given.items() if token_id in texts}
    roles = msgspec.convert({**named, "chat_template": chat_template_of(keys.chat_templates)}, Roles)
    adds_bos = keys.add_bos_token
    if adds_bos is None:
        adds_bos = is_sentencepiece or (keys.pre in PRE and PRE[keys.pre].adds_bos)
    return with_tokens_around(roles, special_ids, adds_bos, keys.add_eos_token)
