"""Reading a tokenizer.json, with every id as it is."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any

import msgspec

from ...base import Prefix, is_utf8
from ...models import Model, Settings
from ...models.roles import Roles, Side, Template, Trimming
from ...models.safe_cuts import with_harmless_cuts
from ...rules import Likelihood
from ...rules.unigram import COSTS_PER_BIT, HIGHEST_COST, TOKEN_COST, Unigram
from ...text import NFC, SPACE_MARKER, WITH_SPACE_MARKER, Matching, Pretokenizer
from ...text.lossy_steps import SCHEMES
from ..dialects import Step, cutting_step, flattened, pretokenizer_of_steps
from ..named_bpe import Added, bytes_of, is_byte_level, is_found_alike, named_bpe
from ..protocol import UnsupportedError, checked_import
from ..sources import Located
from . import characters, writing
from .characters import Id, ScoredNames
from .writing import MARK_SPACES, PREPEND, TO_LETTERS, TO_NFC

# With this, a Metaspace puts a space before a text that has one too, as SentencePiece does.
DOUBLE_FIRST_SPACE = {"type": "Replace", "pattern": {"Regex": rf"\A{SPACE_MARKER}"}, "content": 2 * SPACE_MARKER}
_BEFORE_METASPACE: list[list[Step]] = [[], [MARK_SPACES], [MARK_SPACES, DOUBLE_FIRST_SPACE]]
_LOSSLESS_STEPS = (TO_NFC, PREPEND, MARK_SPACES, DOUBLE_FIRST_SPACE)


class AddedToken(msgspec.Struct):
    """tokenizers does not read its id."""

    content: Annotated[str, msgspec.Meta(min_length=1)]
    special: bool = False
    normalized: bool = False
    single_word: bool = False
    lstrip: bool = False
    rstrip: bool = False


class Sided(msgspec.Struct):
    """Of padding and truncation, transformers keeps only this."""

    direction: str = "Right"
    pad_token: str | None = None

    @property
    def side(self) -> Side | None:
        return "left" if self.direction == "Left" else None


class File(msgspec.Struct):
    model: dict[str, Any]
    added_tokens: list[AddedToken] = []
    normalizer: Step | None = None
    pre_tokenizer: Step | None = None
    post_processor: Step | None = None
    decoder: Step | None = None
    padding: Sided | None = None
    truncation: Sided | None = None


class Bpe(msgspec.Struct):
    vocab: dict[str, Id]
    merges: list[str | tuple[str, str]]
    ignore_merges: bool = False


def read(file: Located) -> Model:
    data = file.data  # Outside the block, as a file that is too large has its own error.
    try:
        model = model_of_file(msgspec.json.decode(data, type=File))
        if not isinstance(model.rule, Likelihood):
            return model
        scores = tuple(map(characters.as_tokenizers_reads, map(repr, model.vocabulary.scores)))
        return replace(model, vocabulary=replace(model.vocabulary, scores=scores))
    except UnsupportedError:
        raise
    except KeyError as error:
        raise unreadable(file, f"it lacks {error}") from None
    except (msgspec.DecodeError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise unreadable(file, str(error).rstrip(".")) from None


def unreadable(file: Located, reason: str) -> ValueError:
    """Return the error for what could not be read as a tokenizer.json. Only a broken file is worth fetching again."""
    advice = "Pass a model file of ours, a tokenizer's own file, its folder, or its name on the hub."
    try:
        content = msgspec.json.decode(file.data)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        if file.data.lstrip()[:1] in (b"{", b""):
            return ValueError(f"{file.name} is not a whole model file or tokenizer.json: {reason}. Fetch it again.")
        return ValueError(f"{file.name} is not a model file, nor any other tokenizer's file. {advice}")
    if isinstance(content, dict) and "model" in content:
        return ValueError(f"{file.name} is not a whole tokenizer.json: {reason}. Pass one as tokenizers saved it.")
    return ValueError(f"{file.name} is JSON, but not a model file or a tokenizer.json. {advice}")


def model_of_file(file: File) -> Model:
    steps = flattened(file.pre_tokenizer)
    is_sequence = bool(steps) and steps[0] is not file.pre_tokenizer  # As an export with add_prefix_space writes it.
    if is_sequence and steps[0]["type"] == "Metaspace" and steps[0].get("replacement") in (" ", "Ġ"):
        raise UnsupportedError("its add_prefix_space, which changes the text")
    normalizers = flattened(file.normalizer, "normalizers")
    model_type = _type_of(file.model)
    is_byte_level = bool(steps) and steps[-1]["type"] == "ByteLevel"
    is_lossless = file.model.get("byte_fallback") and all(step in _LOSSLESS_STEPS for step in normalizers)
    if model_type == "Unigram" and normalizers in ([TO_LETTERS], [TO_NFC, TO_LETTERS]):
        model = _unigram_model_of(file)
    elif model_type == "BPE" and (is_byte_level or is_lossless):
        model = _bpe_model_of(file, normalizers, steps)
    else:
        settings = characters.settings_of(model_type, normalizers, steps, file.decoder)
        model = _character_model_of(file, model_type, settings)
    return checked_import(replace(model, roles=_roles(file, model)))


def _type_of(model: dict[str, Any]) -> str:
    """Old files do not say."""
    by_field = {"merges": "BPE", "unk_id": "Unigram", "max_input_chars_per_word": "WordPiece"}
    model_type = model.get("type") or next((name for field, name in by_field.items() if field in model), "WordLevel")
    if model_type not in by_field.values():
        raise UnsupportedError(f"its {model_type} model")
    for option in ("dropout", "continuing_subword_prefix", "end_of_word_suffix") if model_type == "BPE" else ():
        if model.get(option):
            raise UnsupportedError(f"its {option}")
    return str(model_type)


def _character_model_of(file: File, model_type: str, settings: Settings) -> Model:
    if model_type == "Unigram":
        entries, names = _scored_names(file)
        added = _added_tokens_of(file.added_tokens, names, settings)
        return characters.unigram_of(file.model, entries, names, added, settings)
    names = msgspec.convert(file.model["vocab"], dict[str, Id])
    added = _added_tokens_of(file.added_tokens, names, settings)
    if model_type == "WordPiece":
        return characters.wordpiece_of(file.model, names, added, settings)
    return characters.bpe_of(file.model, names, _merges(msgspec.convert(file.model, Bpe)), added, settings)


def _scored_names(file: File) -> tuple[ScoredNames, dict[str, int]]:
    entries: ScoredNames = msgspec.convert(file.model["vocab"], ScoredNames)
    names = {name: token_id for token_id, (name, _) in enumerate(entries)}
    if len(names) < len(entries):
        raise UnsupportedError("its Unigram model, which has a token twice")
    return entries, names


def _bpe_model_of(file: File, normalizers: list[Step], steps: list[Step]) -> Model:
    settings, user_defined = _settings_of(normalizers, steps)
    bpe = msgspec.convert(file.model, Bpe)
    added = _added_tokens_of(file.added_tokens, bpe.vocab, settings)
    _check_out_of_reach(added, bpe, settings)
    late = [text for text in added if added[text].matching.is_late]
    if late and DOUBLE_FIRST_SPACE in normalizers:
        raise UnsupportedError(f"its added token {late[0]!r}, which is `normalized` and has a space put after it")
    symbols = [name for name in user_defined if name not in added]  # The others are found before the Split runs.
    if symbols and settings.prefix in (Prefix.unless_space, Prefix.at_start):
        # A user-defined symbol of ours would get no space before it here, so the Split stays.
        if SPACE_MARKER in "".join(symbols):
            raise UnsupportedError("its Split pre-tokenizer")
        split = pretokenizer_of_steps([writing.isolating_as_transformers(symbols)])
        return named_bpe(bpe.vocab, _merges(bpe), added, replace(settings, pretokenizer=split), bpe.ignore_merges)
    for name in symbols:
        added[name.replace(SPACE_MARKER, " ")] = Added(bpe.vocab.pop(name), False, Matching(user_defined=True))
    ignore_merges = bpe.ignore_merges and not user_defined
    model = named_bpe(bpe.vocab, _merges(bpe), added, settings, ignore_merges)
    if user_defined and (not bpe.ignore_merges or writing.obstacle_to_isolating(checked_import(model))):
        raise UnsupportedError("its Split pre-tokenizer")
    is_uncut = settings.has_space_marker and settings.pretokenizer == Pretokenizer.of("none")
    return with_harmless_cuts(model) if is_uncut and not ignore_merges else model


def _merges(bpe: Bpe) -> list[tuple[str, str]]:
    pairs = (merge.split(" ") if isinstance(merge, str) else merge for merge in reversed(bpe.merges))
    last_first = dict.fromkeys((left, right) for left, right in pairs)  # A repeated pair has its last rank.
    return list(reversed(last_first))


def _unigram_model_of(file: File) -> Model:
    """Take back what `unigram_model` wrote."""
    entries, names = _scored_names(file)
    settings = Settings("utf8", normalizer=None if file.normalizer == TO_LETTERS else NFC)
    added = _added_tokens_of(file.added_tokens, names, settings)
    model = named_bpe(names, (), added, settings)
    costs = [-TOKEN_COST - score for _, score in entries]
    costs += [HIGHEST_COST] * (len(model.vocabulary) - len(costs))
    for token_id in model.vocabulary.kinds:
        costs[token_id] = HIGHEST_COST
    scores = tuple(-cost / COSTS_PER_BIT for cost in costs)
    model = with_harmless_cuts(replace(model, rule=Unigram(), vocabulary=replace(model.vocabulary, scores=scores)))
    if not _gives_back(model, file, entries):
        raise UnsupportedError("its Unigram model, which is not one that this package wrote")
    return model


def _gives_back(model: Model, file: File, entries: ScoredNames) -> bool:
    try:
        model.rule.check(model)
        _, pre_tokenizer = writing.steps_before_unigram(model)
    except ValueError:
        return False
    names = [name for name, _ in entries]
    names += [""] * (len(model.vocabulary) - len(names))
    is_same_search = writing.unigram_model(model, names)["vocab"][: len(entries)] == entries
    return is_same_search and file.pre_tokenizer in (None, pre_tokenizer)


def _added_tokens_of(tokens: list[AddedToken], vocab: Mapping[str, int], settings: Settings) -> dict[str, Added]:
    """A token has the id of its name in the vocabulary, or else the next."""
    added: dict[str, Added] = {}
    next_id = len(vocab)
    for token in tokens:
        if token.content not in added:
            token_id = vocab.get(token.content, next_id)
            added[token.content] = Added(token_id, token.special, matching_of(token, settings))
            next_id = max(next_id, token_id + 1)
    return added


def matching_of(token: AddedToken, settings: Settings) -> Matching:
    matching = Matching(token.lstrip, token.rstrip, token.normalized)
    if token.single_word:
        raise UnsupportedError(f"the single_word of its added token {token.content!r}")
    if not is_found_alike(token.content, matching, settings):
        raise UnsupportedError(f"its added token {token.content!r}, which is `normalized` and touches spaces")
    return matching


def _check_out_of_reach(added: Mapping[str, Added], bpe: Bpe, settings: Settings) -> None:
    """Refuse an added token that the BPE model also gives for another text, since ours never would."""
    if not bpe.ignore_merges or settings.units == "characters":
        return
    for text in added:
        if text in bpe.vocab and len(text) > 1 and is_byte_level(text) and _names_other_text(text, settings):
            raise UnsupportedError(f"its added token {text!r}, which other text gets the id of too")


def _names_other_text(name: str, settings: Settings) -> bool:
    if not name.isascii():  # Its letters stand for other bytes.
        return is_utf8(bytes_of(name))
    is_made_late = bool(settings.normalizer) and writing.may_come_from_nfc(name)
    return is_made_late and writing.can_be_a_word(name, settings.pretokenizer)


def _settings_of(normalizers: list[Step], steps: list[Step]) -> tuple[Settings, list[str]]:
    """Return the settings, and the user-defined symbols that the pre-tokenizer's steps set apart."""
    if steps and steps[-1]["type"] == "ByteLevel":
        normalizer = characters.normalizer_of(normalizers)
        cutting = list(map(_cutting, steps[:-1]))
        if steps[-1].get("add_prefix_space", True):
            raise UnsupportedError("its add_prefix_space, which changes the text")
        pretokenizer = pretokenizer_of_steps(cutting, ["gpt2"] if steps[-1].get("use_regex", True) else [])
        return Settings("utf8", pretokenizer=pretokenizer, normalizer=normalizer), []
    if steps and steps[0]["type"] == "Metaspace" and normalizers in _BEFORE_METASPACE:
        return _of_metaspace(normalizers, *steps)
    if all(step["type"] == "NFC" for step in normalizers):
        pretokenizer = pretokenizer_of_steps(list(map(_cutting, steps)))
        return Settings("characters", pretokenizer=pretokenizer, normalizer=NFC if normalizers else None), []
    return _of_marked_spaces(normalizers, steps)


def _cutting(step: Step) -> Step:
    cutting = cutting_step(step)
    if cutting is None:
        behavior = " with Removed" if "behavior" in step else ""
        raise UnsupportedError(f"its {step['type']} pre-tokenizer{behavior}")
    return cutting


def _of_metaspace(normalizers: list[Step], step: Step, *later: Step) -> tuple[Settings, list[str]]:
    scheme, is_cut = characters.options_of_metaspace(step)
    prefix = SCHEMES[scheme]
    if DOUBLE_FIRST_SPACE in normalizers:
        if is_cut or prefix is not Prefix.unless_space:
            raise UnsupportedError("its Metaspace pre-tokenizer after a doubled first space")
        prefix = Prefix.always
    user_defined = writing.isolated_by(later[0]) if len(later) == 1 and not is_cut else []
    if later and not user_defined:
        raise UnsupportedError(f"its {later[0]['type']} pre-tokenizer after a Metaspace")
    pretokenizer = writing.BEFORE_EACH_SPACE if is_cut else Pretokenizer.of("none")
    return Settings("characters", pretokenizer=pretokenizer, normalizer=WITH_SPACE_MARKER[prefix]), user_defined


def _of_marked_spaces(normalizers: list[Step], steps: list[Step]) -> tuple[Settings, list[str]]:
    if normalizers not in ([MARK_SPACES], [PREPEND, MARK_SPACES], [MARK_SPACES, PREPEND]):
        raise UnsupportedError(f"its normalizers {', '.join(step['type'] for step in normalizers)} in turn")
    normalizer = WITH_SPACE_MARKER[Prefix.always if PREPEND in normalizers else Prefix.never]
    # Gemma cuts at spaces, of which none are left.
    active = [step for step in steps if step.get("pattern") != {"String": " "} or step.get("invert")]
    user_defined = writing.isolated_by(active[0]) if len(active) == 1 else []
    if active and not user_defined:
        raise UnsupportedError(f"its {active[0]['type']} pre-tokenizer after spaces have become {SPACE_MARKER}")
    return Settings("characters", pretokenizer=Pretokenizer.of("none"), normalizer=normalizer), user_defined


def _roles(file: File, model: Model) -> Roles:
    templates = []
    trimming = None
    for step in flattened(file.post_processor, "processors"):
        is_roberta = step["type"] == "RobertaProcessing"
        if step["type"] == "TemplateProcessing":
            templates.append(msgspec.convert(step, Template))
        elif is_roberta or step["type"] == "BertProcessing":
            start, end = msgspec.convert([step["cls"], step["sep"]], list[tuple[str, int]])
            templates.append(writing.template_between(start, end, is_roberta))
        elif step["type"] != "ByteLevel":
            raise UnsupportedError(f"its {step['type']} post-processor")
        if (is_roberta or step["type"] == "ByteLevel") and step.get("trim_offsets", True):
            trimming = Trimming(bool(step.get("add_prefix_space", True)), is_roberta)
    if len(templates) > 1:
        raise UnsupportedError("its several post-processors that add tokens")
    padding = file.padding or Sided()
    truncation = file.truncation or Sided()
    pad_token = padding.pad_token if padding.pad_token in model.vocabulary.specials.ids else None
    roles = Roles(pad_token=pad_token, padding_side=padding.side, truncation_side=truncation.side)
    return roles.overlaid(Roles(post_processor=templates[0] if templates else None, trimming=trimming))
