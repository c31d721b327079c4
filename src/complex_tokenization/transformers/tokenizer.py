"""Our class for transformers: a stand-in for AutoTokenizer, which also runs what tokenizer.json cannot express."""

from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any, Self

import msgspec

from ..api.tokenizer import Tokenizer
from ..base import Prefix, fallback_name, import_extra, one_or_several, packaged_table, public_in, warn
from ..interop.formats import TOKENIZER_JSON
from ..interop.named_bpe import byte_level_name, bytes_of, is_byte_level, is_found_alike
from ..interop.protocol import with_tokens_around
from ..interop.sources import CHAT_TEMPLATE_FILE, CHAT_TEMPLATES_FOLDER, MODEL_FILE
from ..interop.tokenizer_json.characters import token_names
from ..interop.transformers_folder import OWN_CLASS, OWN_SHIM, SHIM_FILE, auto_map, stale_files
from ..models import Kind, Model
from ..scripts.records import WrongHandlerError
from ..storage.model_file import read_model
from ..text import NO_SPECIALS, Alias, Matching
from ..text.normalizers import with_prefix_space
from .encodings import Options, Row, RowMaker, Window, columns_of, examples_of, holds_texts
from .plain_batches import PlainBatch, plain_texts
from .stand_ins import has_own_model_file, model_of_backend, save_standard_files, settings_of

_transformers = import_extra("transformers", "transformers")

_FOREIGN_OPTIONS = packaged_table("interop/transformers_classes.toml")["foreign_options"]
_ENUMS = ("padding_strategy", "truncation_strategy", "return_tensors")
_APART = " "  # No ordinary name has a space, so this tells one from an added token that reads the same.
_TOKENS_PER_CHARACTER = 256  # More than any character's spelling takes.


@public_in("complex_tokenization.transformers")
class ComplexTokenizer(_transformers.PreTrainedTokenizer):  # type: ignore[name-defined,misc]
    """A faster stand-in for `AutoTokenizer`, which runs all of our models too. Pass `handlers` for your own code."""

    vocab_files_names = {"model_file": MODEL_FILE}  # noqa: RUF012
    model_input_names = ["input_ids", "attention_mask"]  # noqa: RUF012
    is_fast = True  # To transformers this means that there are offsets and `word_ids`.
    _auto_map = auto_map(OWN_CLASS)
    _is_stand_in = False  # It came from standard files, and is saved as such.

    def __init__(self, model_file: str | Model, handlers: Mapping[str, Any] | None = None, **options: Any) -> None:
        for name in _FOREIGN_OPTIONS:
            if options.get(name):
                raise ValueError(f"{name} is for another kind of tokenizer, and this one cannot honour it. Drop it.")
        try:
            model = model_file if isinstance(model_file, Model) else read_model(model_file, handlers or {})
        except WrongHandlerError as error:
            raise WrongHandlerError(f"{error} `from_pretrained` takes the same `handlers`.") from None
        self._own = Tokenizer.of(model)  # It is replaced and never changed, as batches ask it for their rows later.
        if options.get("add_prefix_space") is False and self._model.settings.prefix is not Prefix.never:
            raise ValueError("This model puts a space before each text by itself, so leave add_prefix_space out.")
        self.add_prefix_space = bool(options.get("add_prefix_space"))
        self._adds = {role: bool(options.get(f"add_{role}_token")) for role in ("bos", "eos")}
        self._is_loaded = False
        self._name_tokens()
        first_last = reversed(list(self._model.vocabulary.specials.ids.items()))  # Two texts may share an id.
        options["added_tokens_decoder"] = {token_id: self._added_token(text) for text, token_id in first_last}
        super().__init__(**options)
        self._is_loaded = True
        if options.get("add_bos_token") is not None or options.get("add_eos_token") is not None:
            self._put_around()

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *arguments: Any, **options: Any) -> Self:
        """Open a name on the hub or a folder, with the options of `AutoTokenizer.from_pretrained`."""
        source = pretrained_model_name_or_path
        if has_own_model_file(source, options):
            return super().from_pretrained(source, *arguments, **options)  # type: ignore[no-any-return]
        if options.pop("handlers", None):
            raise ValueError(f"{source} has standard files, which use no `handlers`. Leave them out.")
        return cls.from_tokenizer(_transformers.AutoTokenizer.from_pretrained(source, *arguments, **options))

    @classmethod
    def from_tokenizer(cls, loaded: Any) -> Self:
        """Return a stand-in for a tokenizer of transformers, with that very tokenizer's ids, roles and templates."""
        if isinstance(loaded, cls):
            return deepcopy(loaded)
        model = model_of_backend(loaded)
        before, after = model.roles.ids_around()
        tokenizer = cls(model, **settings_of(loaded))
        tokenizer._is_stand_in = True
        tokenizer._adds = {"bos": before == [loaded.bos_token_id], "eos": after == [loaded.eos_token_id]}
        return tokenizer

    @property
    def _model(self) -> Model:
        return self._own.model

    def _name_tokens(self) -> None:
        """Use GPT-2's names, since that is what stop strings and constrained decoders can read.

        A model that loses text keeps its own, as programs look for "##" and the like in them.
        """
        vocabulary = self._model.vocabulary

        def name_of(token_id: int, token: bytes) -> str:
            if token in vocabulary.ids and vocabulary.fallback_ids.get(token) == token_id:
                return fallback_name(token) + _APART
            name = byte_level_name(token_id, token)
            return name if vocabulary.specials.ids.get(name, token_id) == token_id else name + _APART

        has_own_names = not self._model.is_lossless and self._model.settings.units == "characters"
        self._names = token_names(self._model) if has_own_names else vocabulary.names(name_of)
        self._ids = {name: token_id for token_id, name in enumerate(self._names)}
        self._ids |= vocabulary.specials.ids
        self._prefixing: Tokenizer | None = None

    def __getstate__(self) -> dict[str, Any]:
        """The same bytes each time, for `datasets`. The base class's trie holds a set, and goes unused."""
        derived = ("tokens_trie", "_names", "_ids", "_prefixing")
        return {key: value for key, value in vars(self).items() if key not in derived}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(add_prefix_space=False, _adds={"bos": False, "eos": False}, _is_loaded=True)
        # Pipelines take a `_tokenizer` for one of tokenizers. Older pickles have ours under that name.
        self.__dict__.update({"_own" if key == "_tokenizer" else key: value for key, value in state.items()})
        self._name_tokens()

    @property
    def add_bos_token(self) -> bool:
        return self._adds["bos"]

    @add_bos_token.setter
    def add_bos_token(self, value: bool) -> None:
        self._put_around(bos=value)

    @property
    def add_eos_token(self) -> bool:
        return self._adds["eos"]

    @add_eos_token.setter
    def add_eos_token(self, value: bool) -> None:
        self._put_around(eos=value)

    def _put_around(self, **changes: bool) -> None:
        """The model holds the result, so it is saved."""
        adds = self._adds | changes
        for role, is_added in adds.items():
            if is_added and getattr(self, f"{role}_token") not in self._model.vocabulary.specials.ids:
                raise ValueError(f"There is no special {role}_token to add. Give it one with add_special_tokens.")
        model = self._model
        named = msgspec.structs.replace(model.roles, bos_token=self.bos_token, eos_token=self.eos_token)
        roles = with_tokens_around(named, model.vocabulary.specials.ids, adds["bos"], adds["eos"])
        self._own = Tokenizer.of(replace(model, roles=roles))
        self._adds = adds

    @classmethod
    def register_for_auto_class(cls, auto_class: object = None) -> None:
        """Do nothing, or saving would copy this module into the folder."""

    def save_pretrained(
        self,
        save_directory: str | Path,
        legacy_format: bool | None = None,
        filename_prefix: str | None = None,
        *arguments: Any,
        force: bool = False,
        **options: Any,
    ) -> tuple[str, ...]:
        """Save as transformers does. `force` deletes the files of another tokenizer, which are refused otherwise."""
        if self._is_stand_in and not filename_prefix and not TOKENIZER_JSON.obstacle(self._model):
            if options.get("push_to_hub") or options.get("save_jinja_files") is False:
                raise ValueError("A stand-in is saved without push_to_hub and save_jinja_files. Leave them out.")
            return save_standard_files(self, self._model, Path(save_directory), force)
        if self.add_prefix_space:
            self.init_kwargs["add_prefix_space"] = True
        # With a prefix, it does not replace the folder's tokenizer.
        stale = [] if filename_prefix else stale_files(Path(save_directory), self._file_names(), force)
        written = super().save_pretrained(save_directory, legacy_format, filename_prefix, *arguments, **options)
        for path in stale:
            path.unlink()
        return tuple(written or ())

    def _file_names(self) -> list[str]:
        templates = self.chat_template or {}
        names = ["default"] if isinstance(templates, str) else templates
        files = [CHAT_TEMPLATE_FILE if name == "default" else f"{CHAT_TEMPLATES_FOLDER}/{name}.jinja" for name in names]
        return [MODEL_FILE, *files]

    def save_vocabulary(self, save_directory: str, filename_prefix: str | None = None) -> tuple[str, ...]:
        name = f"{filename_prefix}-{MODEL_FILE}" if filename_prefix else MODEL_FILE
        model_path = Path(save_directory, name)
        shim_path = model_path.with_name(SHIM_FILE)
        self._own.save(model_path)
        shim_path.write_bytes(OWN_SHIM.encode())
        return str(model_path), str(shim_path)

    # Vocabulary

    @property
    def vocab_size(self) -> int:
        return len(self._names)

    def get_vocab(self) -> dict[str, int]:
        return dict(self._ids)

    vocab = property(get_vocab)

    def _convert_token_to_id(self, token: str) -> int | None:
        if token in self._ids:
            return self._ids[token]
        unknown_token = self._special_tokens_map.get("unk_token")
        return self._ids.get(str(unknown_token))

    def _convert_id_to_token(self, index: int) -> str | None:
        """A model's embeddings are often padded past the vocabulary."""
        return None if index >= len(self._names) else self._names[self._model.vocabulary.checked_id(index)]

    def _add_tokens(self, new_tokens: Iterable[Any] | None, special_tokens: bool = False) -> int:
        by_text = {str(token): token for token in new_tokens or ()}
        by_text.pop("", None)
        for text, token in by_text.items():
            if getattr(token, "single_word", False):
                raise ValueError(f"This tokenizer cannot add {text!r} with single_word. Drop that.")
        old_count = len(self._model.vocabulary.specials.ids)
        for text, token in by_text.items():
            is_special = special_tokens or getattr(token, "special", False) or text in self.all_special_tokens
            self._add_token(token, is_special)
        self._name_tokens()
        self._update_total_vocab_size()
        return len(self._model.vocabulary.specials.ids) - old_count

    def _add_token(self, token: Any, is_special: bool) -> None:
        """As in the fast backend, the name of an ordinary token keeps that token's id.

        But "é" names a byte too, and the text would no longer decode. It counts as that name only while loading, since
        a role that was set by its id was saved under that id's name.
        """
        text = str(token)
        vocabulary = self._model.vocabulary
        if not isinstance(token, str):
            matching = Matching(token.lstrip, token.rstrip, token.normalized)
        elif text in vocabulary.specials.ids:
            matching = vocabulary.matching_of(text)
        else:
            matching = Matching(normalized=not is_special)
        if not is_found_alike(text, matching, self._model.settings):
            raise ValueError(f"This tokenizer cannot add {text!r} as normalized with lstrip or rstrip. Drop either.")
        is_a_name = is_byte_level(text) and (text.isascii() or not self._is_loaded)
        ordinary_id = vocabulary.ids.get(bytes_of(text)) if is_a_name else None
        if not self._model.is_lossless:
            ordinary_id = self._ids.get(text)
        if ordinary_id is None or text in vocabulary.specials.ids:
            vocabulary = vocabulary.with_special_tokens([text], Kind.SPECIAL if is_special else Kind.ADDED)
        else:
            vocabulary = replace(vocabulary, aliases={**vocabulary.aliases, text: Alias(ordinary_id, is_special)})
        self._own = Tokenizer.of(replace(self._model, vocabulary=vocabulary.with_matching({text: matching})))
        token_id = self._model.vocabulary.specials.ids[text]
        self._added_tokens_encoder[text] = token_id
        self._added_tokens_decoder[token_id] = self._added_token(text)

    def _added_token(self, text: str) -> Any:
        vocabulary = self._model.vocabulary
        matching = vocabulary.matching_of(text)
        flags = {"lstrip": matching.lstrip, "rstrip": matching.rstrip, "normalized": matching.normalized}
        return _transformers.AddedToken(text, special=text not in vocabulary.specials.added, **flags)

    # Encoding

    def tokenize(
        self, text: str, pair: str | None = None, add_special_tokens: bool = False, **options: Any
    ) -> list[str]:
        ids = self.encode(text, options.pop("text_pair", pair), add_special_tokens=add_special_tokens, **options)
        return [self._names[token_id] for token_id in ids]

    def _tokenize(self, text: str, **options: Any) -> list[str]:
        return self.tokenize(text, split_special_tokens=True)

    def _encode_without_added_tokens(self, text: str) -> list[int]:
        return self._encoder().codec.encode(text, NO_SPECIALS)

    def _encoder(self) -> Tokenizer:
        if not self.add_prefix_space:
            return self._own
        if self._prefixing is None:
            normalizer = with_prefix_space(self._model.settings.normalizer)
            self._prefixing = Tokenizer.of(self._model.with_settings(normalizer=normalizer))
        return self._prefixing

    def build_inputs_with_special_tokens(
        self, token_ids_0: list[int], token_ids_1: list[int] | None = None
    ) -> list[int]:
        return self._row_of(token_ids_0, token_ids_1).ids

    def get_special_tokens_mask(
        self, token_ids_0: list[int], token_ids_1: list[int] | None = None, already_has_special_tokens: bool = False
    ) -> list[int]:
        if already_has_special_tokens:
            return list(super().get_special_tokens_mask(token_ids_0, token_ids_1, already_has_special_tokens=True))
        return self._row_of(token_ids_0, token_ids_1).special_tokens_mask

    def _row_of(self, first: list[int], second: list[int] | None) -> Row:
        texts = [first] if second is None else [first, second]
        return self._row_maker({}).row(*map(Window, texts))

    def _encode_plus(self, text: Any, text_pair: Any = None, **options: Any) -> Any:
        options = self._defaults() | {key: value for key, value in options.items() if value is not None}
        options["truncation_side"] = self.truncation_side  # A call cannot choose it.
        for key in options.keys() & _ENUMS:
            options[key] = getattr(options[key], "value", options[key])
        for name in ("add_prefix_space", "add_bos_token", "add_eos_token"):
            if name in options and bool(options[name]) != getattr(self, name):
                raise ValueError(f"{name} belongs to the tokenizer, not to a call. Pass it to from_pretrained.")
        if options["padding_strategy"] != "do_not_pad":
            options["pad_id"] = self.pad_token_id
        maker = self._row_maker(options)
        rows: Sequence[Row]
        if text_pair is None and (texts := plain_texts(text, options)):
            rows = PlainBatch(texts, maker)
            columns, longest = rows.columns()
            lengths, sequence_count = [longest], 1
        else:
            by_example = maker.rows_by_example(self._examples(text, text_pair, maker))
            rows = list(chain.from_iterable(by_example))
            columns = columns_of(by_example, options)
            lengths, sequence_count = list(map(len, rows)), None
        for length in lengths:
            if length > self.model_max_length:
                verbose = options.get("verbose", True)
                self._eventual_warn_about_too_long_sequence(range(length), options.get("max_length"), verbose)
        is_batch = holds_texts(text, options.get("is_split_into_words", False))
        if not (is_batch or options.get("return_overflowing_tokens") or "return_tensors" in options):
            columns = {key: column if key == "length" else column[0] for key, column in columns.items()}
        return _transformers.BatchEncoding(columns, rows, options.get("return_tensors"), n_sequences=sequence_count)

    def _defaults(self) -> Options:
        return {
            "padding_strategy": "do_not_pad",
            "truncation_strategy": "do_not_truncate",
            "padding_side": self.padding_side,
            "split_special_tokens": self.split_special_tokens,
            "return_token_type_ids": "token_type_ids" in self.model_input_names,
            "return_attention_mask": "attention_mask" in self.model_input_names,
        }

    def _row_maker(self, options: Options) -> RowMaker:
        template = self._model.roles.post_processor if options.get("add_special_tokens", True) else None
        return RowMaker(self._encoder(), template, self._names, options)

    def _examples(self, text: Any, text_pair: Any, maker: RowMaker) -> list[list[Window]]:
        examples = examples_of(text, text_pair, maker.options.get("is_split_into_words", False))
        if maker.options.get("sanitize_control_tokens"):
            chats = import_extra("transformers.utils.chat_template_utils", "transformers")
            return [[Window(chats.encode_marked_chat(self, chat)) for chat in example] for example in examples]
        encoded = iter(maker.encoded(chain.from_iterable(examples)))
        return [list(islice(encoded, len(example))) for example in examples]

    # Decoding

    def convert_tokens_to_string(self, tokens: list[str]) -> str:
        """As in the fast backend, what is no token stays as it is."""
        texts = []
        for is_known, run in groupby(tokens, self._ids.__contains__):
            names = list(run)
            texts.append(self._own.decode([self._ids[name] for name in names]) if is_known else "".join(names))
        return "".join(texts)

    def _decode(
        self,
        token_ids: Any,
        skip_special_tokens: bool = False,
        clean_up_tokenization_spaces: bool | None = None,
        **options: Any,
    ) -> str:
        ids = token_ids["input_ids"] if isinstance(token_ids, dict) else token_ids
        ids = [ids] if isinstance(ids, int) else ids
        known = [token_id for token_id in ids if token_id < len(self._names)]  # The fast backend skips the rest too.
        text = self._own.decode(known, skip_special_tokens=skip_special_tokens)
        cleans_up = clean_up_tokenization_spaces
        if not (self.clean_up_tokenization_spaces if cleans_up is None else cleans_up):
            return text
        insists = getattr(self, "clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output", False)
        if insists or not (self._model.is_lossless or self._model.merges):
            return str(self.clean_up_tokenization(text))
        _transformers.logging.get_logger("transformers").warning_once(
            "clean_up_tokenization_spaces would lose spaces, so it is not done, as for any BPE tokenizer."
        )
        return text

    def parse_response(self, response: Any, *arguments: Any, **options: Any) -> Any:
        """Its parser can decode ids only with a backend of tokenizers, so it is given text."""
        items = response if isinstance(response, list | tuple) else [response]
        is_text = all(isinstance(item, str) for item in items)
        return super().parse_response(response if is_text else self.decode(response), *arguments, **options)

    def get_response_parser(self, *arguments: Any, **options: Any) -> Any:
        if options.get("token_ids"):
            raise ValueError("This tokenizer's response parser takes text. Drop token_ids, and decode the ids first.")
        return super().get_response_parser(*arguments, **options)

    @property
    def backend_tokenizer(self) -> Any:
        return _StopStringsBackend(has_parts=bool(self._model.settings.scripts.parts))

    def stopping_criteria(self, stop_strings: str | Iterable[str]) -> Any:
        """Return `stopping_criteria` for `generate`. Unlike its `stop_strings`, they see the text of every script."""
        strings = one_or_several("stop_strings", stop_strings)
        return _transformers.StoppingCriteriaList([partial(self._stops, strings)])

    def _stops(self, strings: list[str], input_ids: Any, scores: Any, **options: Any) -> Any:
        """Stop each row whose last token completes a string."""
        reach = max(map(len, strings), default=1) * _TOKENS_PER_CHARACTER
        stops = []
        for ids in input_ids[:, -reach:].tolist():
            before, now = self._decode(ids[:-1]), self._decode(ids)
            stops.append(any(now.count(string) > before.count(string) for string in strings))
        return input_ids.new_tensor(stops).bool()


@dataclass
class _StopStringsBackend:
    """All that `stop_strings` asks of a backend: whether names stand for bytes."""

    has_parts: bool

    @property
    def decoder(self) -> Any:
        if self.has_parts:
            warn("stop_strings misses text that a script takes apart. Use tokenizer.stopping_criteria(strings).")
        return import_extra("tokenizers", "huggingface").decoders.ByteLevel()


class _Configuration(_transformers.PreTrainedConfig):  # type: ignore[name-defined,misc]
    """AutoTokenizer registers a class only together with a configuration."""


_transformers.AutoTokenizer.register(_Configuration, ComplexTokenizer)
