"""Our class for transformers, for the models that tokenizer.json cannot express."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from ..api.tokenizer import Tokenizer, learner_of, model_of
from ..base.extras import import_extra
from ..base.public import public_in
from ..interop.pretrained import MODEL_FILE, OWN_CLASS, OWN_SHIM, SHIM_FILE, auto_map
from ..interop.tokenizer_json import byte_level_name
from ..model.vocabulary import Kind
from ..scripts.records import WrongHandlerError
from .rows import Encoded, Row, RowMaker

_transformers = import_extra("transformers", "transformers")
if TYPE_CHECKING:
    _Base = Any
else:
    _Base = _transformers.PreTrainedTokenizer

_APART = " "  # No ordinary name has a space, so this tells one from an added token that reads the same.


@public_in("complex_tokenization.transformers")
class ComplexTokenizer(_Base):  # type: ignore[misc]
    """For the models that tokenizer.json cannot express. Pass `handlers` for your own code."""

    vocab_files_names = {"model_file": MODEL_FILE}  # noqa: RUF012
    model_input_names = ["input_ids", "attention_mask"]  # noqa: RUF012
    _auto_map = auto_map(OWN_CLASS)

    def __init__(self, model_file: str, handlers: Mapping[str, Any] | None = None, **options: Any) -> None:
        try:
            self._use(Tokenizer.load(model_file, handlers=handlers))
        except WrongHandlerError as error:
            raise WrongHandlerError(f"{error} `from_pretrained` takes the same `handlers`.") from None
        model = model_of(self._tokenizer)
        options["added_tokens_decoder"] = {
            token_id: _transformers.AddedToken(
                text, special=text not in model.vocabulary.specials.added, normalized=False
            )
            for text, token_id in model.vocabulary.specials.ids.items()
        }
        super().__init__(**options)

    def _use(self, tokenizer: Tokenizer) -> None:
        self._tokenizer, model = tokenizer, model_of(tokenizer)
        # GPT-2's names, since that is what stop strings and constrained decoders can read.
        specials = model.vocabulary.specials.ids

        def name_of(token_id: int, token: bytes) -> str:
            name = byte_level_name(token_id, token)
            return name + _APART if name in specials else name

        self._names = model.vocabulary.names(name_of)
        self._ids = {name: token_id for token_id, name in enumerate(self._names)}

    def __getstate__(self) -> dict[str, Any]:
        """The same bytes each time, for `datasets`. The base class's trie holds a set, and goes unused."""
        return {key: value for key, value in vars(self).items() if key not in ("tokens_trie", "_names", "_ids")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._use(self._tokenizer)

    @classmethod
    def register_for_auto_class(cls, auto_class: object = None) -> None:
        """Do nothing, or saving would copy this module into the folder."""

    def save_vocabulary(self, save_directory: str, filename_prefix: str | None = None) -> tuple[str, ...]:
        path = Path(save_directory, f"{filename_prefix}-{MODEL_FILE}" if filename_prefix else MODEL_FILE)
        self._tokenizer.save(path)
        path.with_name(SHIM_FILE).write_text(OWN_SHIM, encoding="utf-8")
        return str(path), str(path.with_name(SHIM_FILE))

    # Vocabulary

    @property
    def vocab_size(self) -> int:
        return len(self._names)

    def get_vocab(self) -> dict[str, int]:
        return dict(self._ids)

    def _convert_token_to_id(self, token: str) -> int | None:
        return self._ids.get(token, self._ids.get(str(self._special_tokens_map.get("unk_token"))))

    def _convert_id_to_token(self, index: int) -> str:
        return self._names[model_of(self._tokenizer).vocabulary.checked_id(index)]

    def _add_tokens(self, new_tokens: Iterable[Any] | None, special_tokens: bool = False) -> int:
        size, added = len(self._names), {str(token): token for token in new_tokens or () if str(token)}
        for text, token in added.items():
            if any(getattr(token, option, False) is True for option in ("lstrip", "rstrip", "single_word")):
                raise ValueError(f"This tokenizer cannot add {text!r} with lstrip, rstrip or single_word. Drop them.")
            is_special = special_tokens or getattr(token, "special", False) or text in self.all_special_tokens
            learner_of(self._tokenizer).model = model_of(self._tokenizer).with_special_tokens(
                [text], Kind.SPECIAL if is_special else Kind.ADDED
            )
            self._added_tokens_encoder[text] = token_id = model_of(self._tokenizer).vocabulary.specials.ids[text]
            self._added_tokens_decoder[token_id] = _transformers.AddedToken(text, special=is_special, normalized=False)
        self._use(self._tokenizer)
        self._update_total_vocab_size()
        return len(self._names) - size

    # Encoding

    def tokenize(self, text: str, **options: Any) -> list[str]:
        return [self._names[token_id] for token_id in self.encode(text, **{"add_special_tokens": False, **options})]

    def _tokenize(self, text: str, **options: Any) -> list[str]:
        return self.tokenize(text, split_special_tokens=True)

    def num_special_tokens_to_add(self, pair: bool = False) -> int:
        return len(
            RowMaker(msgspec.to_builtins(model_of(self._tokenizer).roles.post_processor))
            .row([([], [])] * (1 + pair))
            .ids
        )

    def apply_chat_template(self, *arguments: Any, **options: Any) -> Any:
        if options.get("return_assistant_tokens_mask"):  # The mask reads offsets, but never asks for them.
            options["tokenizer_kwargs"] = {**(options.get("tokenizer_kwargs") or {}), "keep_offsets": True}
        return super().apply_chat_template(*arguments, **options)

    def _encode_plus(self, text: Any, text_pair: Any = None, **options: Any) -> Any:
        if options.get("sanitize_control_tokens"):
            return super()._encode_plus(text, text_pair, **options)
        options = {key: getattr(value, "value", value) for key, value in options.items() if value is not None}
        in_words = options.get("is_split_into_words", False)
        is_batch = _holds_texts(text, in_words)
        if not is_batch:
            examples = [(text, text_pair) if text_pair else (text,)]
        elif text_pair is None:
            examples = [tuple(each) if _holds_texts(each, in_words) else (each,) for each in text]
        elif isinstance(text_pair, str) or len(text_pair) != len(text):
            raise ValueError("text_pair must be a batch as long as text.")
        else:
            examples = list(zip(text, text_pair, strict=True))
        encoded = iter(self._encoded([part for example in examples for part in example], options))
        maker = RowMaker(
            msgspec.to_builtins(model_of(self._tokenizer).roles.post_processor)
            if options.get("add_special_tokens", True)
            else None,
            options.get("truncation_strategy", "do_not_truncate"),
            options.get("max_length"),
            options.get("stride", 0),
            self.truncation_side,
        )
        most = None if options.get("return_overflowing_tokens") else 1
        rows = [list(islice(maker.rows(list(islice(encoded, len(example)))), most)) for example in examples]
        return self._batch(rows, is_batch or most is None, options)

    def _encoded(self, texts: list[Any], options: dict[str, Any]) -> list[Encoded]:
        if options.get("is_split_into_words"):
            each = (self._encoded(list(words), options | {"is_split_into_words": False}) for words in texts)
            return [([*chain(*(ids for ids, _ in words))], [*chain(*(spans for _, spans in words))]) for words in each]
        allowed: Any = () if options.get("split_special_tokens", self.split_special_tokens) else "all"
        if options.get("return_offsets_mapping") or options.get("keep_offsets"):
            return [self._tokenizer.encode_with_offsets(text, allowed_special=allowed) for text in texts]
        return [(ids, []) for ids in self._tokenizer.encode_batch(texts, allowed_special=allowed)]

    def _batch(self, by_example: list[list[Row]], is_batch: bool, options: dict[str, Any]) -> Any:
        rows = list(chain.from_iterable(by_example))
        if (padding := options.get("padding_strategy", "do_not_pad")) != "do_not_pad":
            longest = max((len(example[0].ids) for example in by_example), default=0)
            length = options["max_length"] if padding == "max_length" else longest
            for row in rows:
                row.pad(
                    length + -length % options.get("pad_to_multiple_of", 1),
                    self.pad_token_id,
                    options.get("padding_side") or self.padding_side,
                )
        data: dict[str, list[Any]] = {"input_ids": [row.ids for row in rows]}
        for key, option, column in [
            ("token_type_ids", "return_token_type_ids", "type_ids"),
            ("attention_mask", "return_attention_mask", "attention_mask"),
            ("special_tokens_mask", "return_special_tokens_mask", "special_tokens_mask"),
            ("offset_mapping", "return_offsets_mapping", "offsets"),
        ]:
            if options.get(option, key in self.model_input_names):
                data[key] = [getattr(row, column) for row in rows]
        if not is_batch and "return_tensors" not in options:
            data = {key: column[0] for key, column in data.items()}
        if options.get("return_length"):
            data["length"] = [len(row.ids) for row in rows]
        if options.get("return_overflowing_tokens"):
            data["overflow_to_sample_mapping"] = [number for number, example in enumerate(by_example) for _ in example]
        for row in rows:
            self._eventual_warn_about_too_long_sequence(
                row.ids, options.get("max_length"), options.get("verbose", True)
            )
        batch = _transformers.BatchEncoding(data, tensor_type=options.get("return_tensors"))
        batch._encodings = rows if options.get("keep_offsets") else None  # noqa: SLF001 (Its constructor takes only real ones.)
        return batch

    # Decoding

    def convert_tokens_to_string(self, tokens: list[str]) -> str:
        return self._tokenizer.decode([self._ids[token] for token in tokens])

    def _decode(self, token_ids: int | list[int], skip_special_tokens: bool = False, **options: Any) -> str:
        ids = [token_ids] if isinstance(token_ids, int) else token_ids
        # A model's embeddings are often padded past the vocabulary. The fast backend passes over such ids too.
        known = [token_id for token_id in ids if token_id < len(self._names)]
        return self._tokenizer.decode(known, skip_special_tokens=skip_special_tokens)

    @property
    def backend_tokenizer(self) -> Any:
        """All that `stop_strings` asks of a backend: whether names stand for bytes."""
        return _Backend(bool(model_of(self._tokenizer).settings.scripts.parts))

    def stopping_criteria(self, stop_strings: str | Iterable[str]) -> Any:
        """Return `stopping_criteria` for `generate`. Unlike its `stop_strings`, they see the text of every script."""
        strings = [stop_strings] if isinstance(stop_strings, str) else list(stop_strings)
        return _transformers.StoppingCriteriaList([_StopAtText(self, strings)])


def _holds_texts(example: Any, in_words: bool) -> bool:
    """Tell a batch or a pair from one text, which may be a list of words."""
    return isinstance(example, list | tuple) and not (in_words and (not example or isinstance(example[0], str)))


class _Backend:
    def __init__(self, has_parts: bool) -> None:
        self._has_parts = has_parts

    @property
    def decoder(self) -> Any:
        if self._has_parts:
            message = "stop_strings misses text that a script takes apart. Use tokenizer.stopping_criteria(strings)."
            warnings.warn(message, stacklevel=2)
        return import_extra("tokenizers", "huggingface").decoders.ByteLevel()


class _StopAtText:
    """Stops a row when its last token completes a string."""

    def __init__(self, tokenizer: ComplexTokenizer, strings: list[str]) -> None:
        self._decode, self._strings = tokenizer._decode, strings
        self._reach = 256 * max(map(len, strings), default=1)  # More tokens than any character is spelled with.

    def __call__(self, input_ids: Any, scores: Any, **options: Any) -> Any:
        texts = ((self._decode(ids[:-1]), self._decode(ids)) for ids in input_ids[:, -self._reach :].tolist())
        stops = [any(now.count(each) > before.count(each) for each in self._strings) for before, now in texts]
        return input_ids.new_tensor(stops).bool()


class _Configuration(_transformers.PreTrainedConfig):  # type: ignore[name-defined,misc]
    """AutoTokenizer registers a class only together with a configuration."""


_transformers.AutoTokenizer.register(_Configuration, ComplexTokenizer)
