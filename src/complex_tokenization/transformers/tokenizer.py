"""Our class for transformers, for the models that tokenizer.json cannot express."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..api.tokenizer import Tokenizer, learner_of, model_of
from ..base.extras import import_extra
from ..base.public import public_in
from ..base.token_strings import fallback_name
from ..interop.folders import MODEL_FILE
from ..interop.token_names import byte_level_name
from ..interop.transformers_folder.shims import OWN_CLASS, OWN_SHIM, SHIM_FILE, auto_map
from ..interop.transformers_folder.stale_files import remove_stale_files
from ..model.model import Model
from ..model.vocabulary import Kind
from ..scripts.records import WrongHandlerError
from ..text.specials import AllowedSpecial
from .batches import Options, columns_of, examples_of, holds_texts, padded_length, plain_options
from .rows import Encoded, Row, RowMaker
from .stopping import StopAtText, StopStringsBackend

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
            self._tokenizer = Tokenizer.load(model_file, handlers=handlers)
        except WrongHandlerError as error:
            raise WrongHandlerError(f"{error} `from_pretrained` takes the same `handlers`.") from None
        self._name_tokens()
        first_last = reversed(list(self._model.vocabulary.specials.ids.items()))  # Two texts may share an id.
        options["added_tokens_decoder"] = {token_id: self._added_token(text) for text, token_id in first_last}
        super().__init__(**options)

    @property
    def _model(self) -> Model:
        return model_of(self._tokenizer)

    def _name_tokens(self) -> None:
        """Use GPT-2's names, since that is what stop strings and constrained decoders can read."""
        vocabulary = self._model.vocabulary

        def name_of(token_id: int, token: bytes) -> str:
            name = byte_level_name(token_id, token)
            if token in vocabulary.ids and vocabulary.fallback_ids.get(token) == token_id:
                return fallback_name(token) + _APART
            return name + _APART if vocabulary.specials.ids.get(name, token_id) != token_id else name

        self._names = vocabulary.names(name_of)
        self._ids = {name: token_id for token_id, name in enumerate(self._names)} | dict(vocabulary.specials.ids)

    def __getstate__(self) -> dict[str, Any]:
        """The same bytes each time, for `datasets`. The base class's trie holds a set, and goes unused."""
        return {key: value for key, value in vars(self).items() if key not in ("tokens_trie", "_names", "_ids")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._name_tokens()

    @classmethod
    def register_for_auto_class(cls, auto_class: object = None) -> None:
        """Do nothing, or saving would copy this module into the folder."""

    def save_pretrained(self, save_directory: str | Path, *arguments: Any, **options: Any) -> tuple[str, ...]:
        written: tuple[str, ...] = super().save_pretrained(save_directory, *arguments, **options)
        paths = list(map(Path, written or ()))
        if Path(save_directory, MODEL_FILE) in paths:  # With a prefix, it does not replace the folder's tokenizer.
            remove_stale_files(Path(save_directory), kept=paths)
        return written

    def save_vocabulary(self, save_directory: str, filename_prefix: str | None = None) -> tuple[str, ...]:
        name = f"{filename_prefix}-{MODEL_FILE}" if filename_prefix else MODEL_FILE
        model_path = Path(save_directory, name)
        shim_path = model_path.with_name(SHIM_FILE)
        self._tokenizer.save(model_path)
        shim_path.write_text(OWN_SHIM, encoding="utf-8")
        return str(model_path), str(shim_path)

    # Vocabulary

    @property
    def vocab_size(self) -> int:
        return len(self._names)

    def get_vocab(self) -> dict[str, int]:
        return dict(self._ids)

    def _convert_token_to_id(self, token: str) -> int | None:
        if token in self._ids:
            return self._ids[token]
        unknown_token = self._special_tokens_map.get("unk_token")
        return self._ids.get(str(unknown_token))

    def _convert_id_to_token(self, index: int) -> str:
        token_id = self._model.vocabulary.checked_id(index)
        return self._names[token_id]

    def _add_tokens(self, new_tokens: Iterable[Any] | None, special_tokens: bool = False) -> int:
        old_size = len(self._names)
        by_text = {str(token): token for token in new_tokens or ()}
        by_text.pop("", None)
        for text, token in by_text.items():
            known = self._added_token(text)
            options = ("lstrip", "rstrip", "single_word")
            if any(getattr(token, option, False) is True and not getattr(known, option) for option in options):
                raise ValueError(f"This tokenizer cannot add {text!r} with lstrip, rstrip or single_word. Drop them.")
            is_special = special_tokens or getattr(token, "special", False) or text in self.all_special_tokens
            self._add_token(text, is_special)
        self._name_tokens()
        self._update_total_vocab_size()
        return len(self._names) - old_size

    def _add_token(self, text: str, is_special: bool) -> None:
        kind = Kind.SPECIAL if is_special else Kind.ADDED
        model = self._model.with_special_tokens([text], kind)
        learner_of(self._tokenizer).model = model
        token_id = model.vocabulary.specials.ids[text]
        self._added_tokens_encoder[text] = token_id
        self._added_tokens_decoder[token_id] = self._added_token(text)

    def _added_token(self, text: str) -> Any:
        vocabulary = self._model.vocabulary
        matching = vocabulary.matching_of(text)
        flags = {"lstrip": matching.lstrip, "rstrip": matching.rstrip, "normalized": matching.normalized}
        return _transformers.AddedToken(text, special=text not in vocabulary.specials.added, **flags)

    # Encoding

    def tokenize(self, text: str, **options: Any) -> list[str]:
        options.setdefault("add_special_tokens", False)
        ids = self.encode(text, **options)
        return [self._names[token_id] for token_id in ids]

    def _tokenize(self, text: str, **options: Any) -> list[str]:
        return self.tokenize(text, split_special_tokens=True)

    def num_special_tokens_to_add(self, pair: bool = False) -> int:
        maker = RowMaker(self._model.roles.post_processor)
        return maker.special_token_count(2 if pair else 1)

    def apply_chat_template(self, *arguments: Any, **options: Any) -> Any:
        if options.get("return_assistant_tokens_mask"):  # The mask reads offsets, but never asks for them.
            given = options.get("tokenizer_kwargs") or {}
            options["tokenizer_kwargs"] = {**given, "keep_offsets": True}
        return super().apply_chat_template(*arguments, **options)

    def _encode_plus(self, text: Any, text_pair: Any = None, **options: Any) -> Any:
        if options.get("sanitize_control_tokens"):
            return super()._encode_plus(text, text_pair, **options)
        options = plain_options(options)
        in_words = options.get("is_split_into_words", False)
        examples = examples_of(text, text_pair, in_words)
        by_example = self._rows_by_example(examples, options)
        return self._batch(by_example, holds_texts(text, in_words), options)

    def _rows_by_example(self, examples: list[tuple[Any, ...]], options: Options) -> list[list[Row]]:
        texts = list(chain.from_iterable(examples))
        if options.get("is_split_into_words"):
            encoded = [self._encoded_words(words, options) for words in texts]
        else:
            encoded = self._encoded(texts, options)
        maker = self._row_maker(options)
        most_rows = None if options.get("return_overflowing_tokens") else 1
        remaining = iter(encoded)
        by_example = []
        for example in examples:
            encoded_example = list(islice(remaining, len(example)))
            rows = maker.rows(encoded_example)
            by_example.append(list(islice(rows, most_rows)))
        return by_example

    def _row_maker(self, options: Options) -> RowMaker:
        adds_special_tokens = options.get("add_special_tokens", True)
        return RowMaker(
            template=self._model.roles.post_processor if adds_special_tokens else None,
            truncation=options.get("truncation_strategy", "do_not_truncate"),
            max_length=options.get("max_length"),
            stride=options.get("stride", 0),
            side=self.truncation_side,
        )

    def _encoded(self, texts: list[str], options: Options) -> list[Encoded]:
        splits_special_tokens = options.get("split_special_tokens", self.split_special_tokens)
        allowed: AllowedSpecial = () if splits_special_tokens else "all"
        if options.get("return_offsets_mapping") or options.get("keep_offsets"):
            return [Encoded(*self._tokenizer.encode_with_offsets(text, allowed_special=allowed)) for text in texts]
        return [Encoded(ids, []) for ids in self._tokenizer.encode_batch(texts, allowed_special=allowed)]

    def _encoded_words(self, words: Iterable[str], options: Options) -> Encoded:
        """As in the fast backend, an offset counts from the start of its own word."""
        whole = Encoded([], [])
        for word in self._encoded(list(words), options):
            whole.ids.extend(word.ids)
            whole.offsets.extend(word.offsets)
        return whole

    def _batch(self, by_example: list[list[Row]], is_batch: bool, options: Options) -> Any:
        rows = list(chain.from_iterable(by_example))
        length = padded_length(by_example, options)
        if length is not None:
            side = options.get("padding_side") or self.padding_side
            for row in rows:
                row.pad(length, self.pad_token_id, side)
        max_length = options.get("max_length")
        verbose = options.get("verbose", True)
        for row in rows:
            self._eventual_warn_about_too_long_sequence(row.ids, max_length, verbose)
        columns = columns_of(by_example, is_batch, self.model_input_names, options)
        batch = _transformers.BatchEncoding(columns, tensor_type=options.get("return_tensors"))
        if options.get("keep_offsets"):
            batch._encodings = rows  # noqa: SLF001 (Its constructor takes only the fast backend's own.)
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
        has_parts = bool(self._model.settings.scripts.parts)
        return StopStringsBackend(has_parts)

    def stopping_criteria(self, stop_strings: str | Iterable[str]) -> Any:
        """Return `stopping_criteria` for `generate`. Unlike its `stop_strings`, they see the text of every script."""
        strings = [stop_strings] if isinstance(stop_strings, str) else list(stop_strings)
        return _transformers.StoppingCriteriaList([StopAtText(self._decode, strings)])


class _Configuration(_transformers.PreTrainedConfig):  # type: ignore[name-defined,misc]
    """AutoTokenizer registers a class only together with a configuration."""


_transformers.AutoTokenizer.register(_Configuration, ComplexTokenizer)
