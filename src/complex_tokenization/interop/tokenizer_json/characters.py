"""The models of tokenizer.json that go by characters, and may lose text: Unigram, WordPiece, and BPE without bytes."""

import struct
from collections.abc import Iterator, Mapping
from dataclasses import replace
from fractions import Fraction
from typing import Annotated, Any

import msgspec

from ...base import MAX_VOCABULARY, InexactError
from ...models import Kind, Model, Settings
from ...models.safe_cuts import with_harmless_cuts
from ...rules import Likelihood, Rank, WordPiece
from ...rules.likelihood import has_exact_sums
from ...text import NFC, SPACE_MARKER, Normalizer, Pretokenizer, SpaceCuts, saved_form_of
from ...text.lossy_steps import PRETOKENIZERS
from ..dialects import Step, cutting_step, pretokenizer_of_steps
from ..named_bpe import UNUSED, Added, named_bpe, names_of, vocabulary_of
from ..protocol import UnsupportedError, imported_normalizer

Id = Annotated[int, msgspec.Meta(ge=0, lt=MAX_VOCABULARY)]
ScoredNames = Annotated[list[tuple[str, float]], msgspec.Meta(max_length=MAX_VOCABULARY)]

_GOES_ON = "##"  # Before a WordPiece token that begins no word.
_BY_WORDS = Pretokenizer((SpaceCuts(),))
_DECODERS: dict[str, Step] = {
    "metaspace": {"type": "Metaspace", "replacement": SPACE_MARKER, "prepend_scheme": "always", "split": True},
    "wordpiece": {"type": "WordPiece", "prefix": _GOES_ON, "cleanup": True},
    "wordpiece_plain": {"type": "WordPiece", "prefix": _GOES_ON, "cleanup": False},
}


def settings_of(model_type: str, normalizers: list[Step], steps: list[Step], decoder: Step | None) -> Settings:
    if model_type == "WordPiece":
        if [step["type"] for step in steps] != ["BertPreTokenizer"]:
            raise UnsupportedError("its WordPiece model without BERT's pre-tokenizer")
        name = "wordpiece" if (decoder or {}).get("cleanup", True) else "wordpiece_plain"
        normalizer = normalizer_of(normalizers + steps)
        return Settings("characters", pretokenizer=_BY_WORDS, normalizer=normalizer, decoder=name)
    if not steps or steps[-1]["type"] != "Metaspace":
        cutting = [cutting_step(step) for step in steps]
        if None in cutting:
            raise UnsupportedError(f"its {steps[cutting.index(None)]['type']} pre-tokenizer")
        if SPACE_MARKER in str(normalizers):
            raise UnsupportedError(f"its normalizer that writes {SPACE_MARKER}, with no Metaspace after it")
        pretokenizer = pretokenizer_of_steps(list(filter(None, cutting)))
        return Settings("characters", pretokenizer=pretokenizer, normalizer=normalizer_of(normalizers))
    scheme, is_cut = options_of_metaspace(steps[-1])
    if len(steps) > 1 and not is_cut:
        raise UnsupportedError(f"its {steps[0]['type']} pre-tokenizer before a Metaspace that does not split")
    if steps[0]["type"] not in PRETOKENIZERS:
        raise UnsupportedError(f"its {steps[0]['type']} pre-tokenizer before a Metaspace")
    metaspace = _DECODERS["metaspace"] | {"prepend_scheme": scheme, "split": is_cut}
    pretokenizer = _BY_WORDS if is_cut else Pretokenizer.of("none")
    normalizer = normalizer_of([*normalizers, *steps[:-1], metaspace])
    decoder_name = "metaspace" if scheme != "never" else None
    return Settings("characters", pretokenizer=pretokenizer, normalizer=normalizer, decoder=decoder_name)


def options_of_metaspace(step: Step) -> tuple[str, bool]:
    """Return its prepend_scheme, and whether it splits."""
    if step["replacement"] != SPACE_MARKER:
        raise UnsupportedError(f"its Metaspace with {step['replacement']!r} for a space")
    scheme = step.get("prepend_scheme", "always") if step.get("add_prefix_space", True) else "never"
    return scheme, step.get("split", True)


def normalizer_of(records: list[Step]) -> Normalizer | None:
    if all(record["type"] == "NFC" for record in records):
        return NFC if records else None
    return imported_normalizer(records)


def _cuts_at_each_space(settings: Settings) -> bool:
    return settings.has_space_marker and settings.pretokenizer == _BY_WORDS


def _with_unknown(added: Mapping[str, Added], names: Mapping[str, int], unknown: str | None) -> dict[str, Added]:
    """It is special here, even if the file does not list it as such."""
    return dict(added) if unknown is None else {unknown: Added(names[unknown], True), **added}


def as_tokenizers_reads(literal: str) -> float:
    """Its parser rounds the digits, and then their quotient by a power of ten. The last bit then decides ties."""
    number, _, exponent = literal.partition("e")
    whole, _, fraction = number.partition(".")
    power = int(exponent or 0) - len(fraction)
    digits = float(int(whole + fraction))
    return float(literal) if abs(power) > 300 else digits / 10.0**-power if power < 0 else digits * 10.0**power


def _literal_of(score: float) -> msgspec.Raw:
    """Return digits that tokenizers reads as this score. A file's own were those of a 32-bit float."""

    def literals() -> Iterator[str]:
        yield repr(struct.unpack("f", struct.pack("f", score))[0])
        yield repr(score)
        for places in range(14, 18):
            digits = round(Fraction(score) * 10**places)
            yield from (f"{digits + nudge}e-{places}" for nudge in (0, 1, -1) if abs(digits) < 2**63)

    return msgspec.Raw(next((each for each in literals() if as_tokenizers_reads(each) == score), repr(score)))


def unigram_of(
    fields: Step, entries: ScoredNames, names: dict[str, int], added: Mapping[str, Added], settings: Settings
) -> Model:
    unknown_id = None if fields.get("byte_fallback") else msgspec.convert(fields.get("unk_id"), Id | None)
    unknown = None if unknown_id is None else entries[unknown_id][0]
    model = named_bpe(names, (), _with_unknown(added, names, unknown), settings)
    scores = [score for _, score in entries]
    if unknown_id is None:  # Those of the bytes mean nothing, as a character that needs them has no other spelling.
        for token_id in model.vocabulary.kinds.keys() & range(len(scores)):
            scores[token_id] = 0
    scores += [0] * (len(model.vocabulary) - len(scores))
    vocabulary = replace(model.vocabulary, scores=tuple(scores), unknown_id=unknown_id)
    model = replace(model, vocabulary=vocabulary, rule=Likelihood(cuts_at_spaces=_cuts_at_each_space(settings)))
    may_be_cut = settings.pretokenizer == Pretokenizer.of("none") and b" " in vocabulary.ids
    return with_harmless_cuts(model) if may_be_cut and has_exact_sums(vocabulary) else model


def bpe_of(
    fields: Step, names: dict[str, int], merges: list[tuple[str, str]], added: Mapping[str, Added], settings: Settings
) -> Model:
    unknown = None if fields.get("byte_fallback") else fields.get("unk_token")
    if unknown is None and not fields.get("byte_fallback"):
        raise UnsupportedError("its BPE model with no bytes and no unknown token, which drops text in silence")
    model = named_bpe(names, merges, _with_unknown(added, names, unknown), settings)
    vocabulary = replace(model.vocabulary, unknown_id=None if unknown is None else names[unknown])
    if _cuts_at_each_space(settings) and (b" " not in vocabulary.ids or any(b"  " in each for each in vocabulary.ids)):
        raise UnsupportedError("its tokens of several spaces, or its lack of one for a space")
    rule = Rank(model.merges, bool(fields.get("ignore_merges")), bool(fields.get("fuse_unk")))
    return replace(model, vocabulary=vocabulary, rule=rule)


def wordpiece_of(fields: Step, names: dict[str, int], added: Mapping[str, Added], settings: Settings) -> Model:
    if fields.get("continuing_subword_prefix", _GOES_ON) != _GOES_ON:
        raise UnsupportedError(f"its continuing_subword_prefix, which is not {_GOES_ON}")
    added = _with_unknown(added, names, fields["unk_token"])
    used = {name: token_id for name, token_id in names.items() if name and name != UNUSED.format(token_id)}
    texts = (name[2:] if name.startswith(_GOES_ON) and name != _GOES_ON else f" {name}" for name in used)
    by_id = dict(zip(used.values(), map(str.encode, texts), strict=True))
    vocabulary = vocabulary_of(by_id, added, size=max(names.values()) + 1)
    rule = WordPiece(msgspec.convert(fields.get("max_input_chars_per_word", 100), int))
    return Model(settings, replace(vocabulary, unknown_id=added[fields["unk_token"]].id), rule, trained=True)


# Writing.


def steps_before(model: Model) -> tuple[list[Step], list[Step]]:
    """Return the normalizers, and the pre-tokenizers that say where words begin."""
    saved = saved_form_of(model.settings.normalizer)
    records = saved if isinstance(saved, list) else [{"type": "NFC"}] * (saved == NFC.name)
    is_sentencepieces = (saved and not records) or any(record["type"] == "SentencePiece" for record in records)
    if is_sentencepieces or model.rule.sums_floats or "sentencepiece" in str(model.settings.decoder):
        reason = "it runs as sentencepiece does, and tokenizers normalizes and adds up in other ways"
        raise InexactError(reason, "Export it as NAME.model, or start from the model's own tokenizer.json.")
    normalizers = [record for record in records if record["type"] not in PRETOKENIZERS]
    return normalizers, records[len(normalizers) :]


def decoder_of(model: Model) -> Step | None:
    """None stands for that of any model with byte fallback."""
    return None if model.vocabulary.unknown_id is None else _DECODERS.get(model.settings.decoder or "")


def token_names(model: Model) -> list[str]:
    if not isinstance(model.rule, WordPiece):
        return names_of(model)

    def name_of(token_id: int, token: bytes) -> str:
        text = token.decode()
        return text[1:] if text.startswith(" ") else _GOES_ON + text if text else UNUSED.format(token_id)

    names = model.vocabulary.names(name_of)
    if len(set(names)) < len(names):
        raise InexactError("one of its special tokens has the name of an ordinary one", "Give it another text.")
    return names


def wordpiece_model(model: Model, names: list[str]) -> dict[str, Any]:
    assert isinstance(model.rule, WordPiece)
    return {
        "type": "WordPiece",
        "unk_token": names[model.vocabulary.unknown_id or 0],
        "continuing_subword_prefix": _GOES_ON,
        "max_input_chars_per_word": model.rule.longest_word,
        "vocab": {name: token_id for token_id, name in enumerate(names)},
    }


def unigram_model(model: Model, names: list[str]) -> dict[str, Any]:
    """tokenizers looks for special tokens and the names of bytes too. If there is byte fallback, they must lose."""
    vocabulary = model.vocabulary
    scores = list(vocabulary.scores)
    unknown_id = vocabulary.unknown_id
    if unknown_id is None:
        partial_ids = [each for token, each in vocabulary.ids.items() if len(token) == 1 and not token.isascii()]
        unknown_id = [*partial_ids, *vocabulary.fallback_ids.values()][-1]  # It needs one, and never gives it.
        for token_id in (*vocabulary.kinds, *partial_ids):
            scores[token_id] = (len(names[token_id]) + 1) * min(vocabulary.lowest_score, -1)
    vocab = list(zip(names, map(_literal_of, map(float, scores)), strict=True))
    return {"type": "Unigram", "unk_id": unknown_id, "vocab": vocab, "byte_fallback": vocabulary.unknown_id is None}


def check_specials_lose(model: Model) -> None:
    """One with a character that is no token would be found in ordinary text, as nothing else spells that."""
    vocabulary = model.vocabulary
    for token_id in vocabulary.ids_of_kind(Kind.SPECIAL) if vocabulary.unknown_id is None else ():
        text = vocabulary.tokens[token_id].decode()
        if not all(character.encode() in vocabulary.ids for character in text):
            remedy = "Write it in ASCII, or require its characters as tokens."
            raise InexactError(f"ordinary text could get the id of its special token {text!r} there", remedy)
