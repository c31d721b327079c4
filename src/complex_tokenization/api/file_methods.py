"""A tokenizer's methods for files, our own and those of other libraries."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from ..storage.model_file import read_model, write_model
from ..text.splitters import Pretokenizer
from ..training.learner import Learner
from .holder import Holder


class FileMethods(Holder):
    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as one JSON file. An earlier file stays as it was unless this succeeds.

        Examples:
            >>> Tokenizer(special_tokens=["<s>"]).save("model.json")
            >>> Tokenizer.load("model.json").special_tokens
            {'<s>': 256}
        """
        write_model(self._model, path)

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, handlers: Mapping[str, Any] | None = None) -> Self:
        """Read a model file. `handlers` maps the name of each function or script of yours that it uses to it."""
        model = read_model(path, handlers or {})
        return cls._of(Learner(model))

    @classmethod
    def from_pretrained(
        cls,
        source: str | os.PathLike[str],
        *,
        family: str | None = None,
        revision: str | None = None,
        subfolder: str | None = None,
    ) -> Self:
        """Open any tokenizer that this package can run, keeping every id.

        Args:
            source: a model file of ours, a name on the hub, a folder, a tokenizer.json, a SentencePiece model, a
                tekken.json, a GGUF file or a rank file.
            family: whose rank file it is: "llama3", "llama4", "qwen2", or the name of one of tiktoken's encodings.
            revision: a branch, tag or commit on the hub.
            subfolder: where the tokenizer lies within the folder or the repository.
        """
        from ..interop.formats import read_source
        from ..interop.protocol import ReadOptions

        model = read_source(source, ReadOptions(family, revision, subfolder))
        return cls._of(Learner(model))

    def export(
        self,
        path: str | os.PathLike[str],
        *,
        format: str | None = None,
        bos_token: str | None = None,
        eos_token: str | None = None,
        pad_token: str | None = None,
        chat_template: str | None = None,
        add_bos_token: bool | None = None,
        add_eos_token: bool | None = None,
        add_prefix_space: bool | None = None,
        weights: str | os.PathLike[str] | None = None,
        llama_cpp: str | os.PathLike[str] | None = None,
        force: bool = False,
    ) -> dict[str, Any]:
        """Write the model for another library with the very same ids, or raise ValueError if that cannot be.

        Args:
            path: NAME.json, NAME.tiktoken, NAME.gguf, or else a folder.
            format: "huggingface", "tiktoken", "gguf" or "transformers", in place of what the name says.
            bos_token: the special token that starts a text. Only a folder or a GGUF file holds this and the next five.
            eos_token: the one that ends a text. By default, the model's own.
            pad_token: the one that pads a batch.
            chat_template: Jinja text.
            add_bos_token: whether the other library puts `bos_token` before each text. By default, as the model says.
            add_eos_token: whether it puts `eos_token` after each.
            add_prefix_space: for a folder, put a space before each text that has none, for token classification.
            weights: for GGUF, the folder of a transformers model, whose weights go into the file too.
            llama_cpp: with `weights`, the folder of llama.cpp's source, whose converter is run.
            force: replace a file of another kind, and delete the files of another tokenizer in a folder.

        Returns:
            The `format`, a `note` on loading it, and the `arguments` that the file cannot hold.

        Examples:
            >>> exported = Tokenizer(special_tokens=["<end>"]).export("ranks.tiktoken")
            >>> exported["format"], exported["arguments"]["special_tokens"]
            ('tiktoken', {'<end>': 256})
        """
        from ..interop.formats import export
        from ..interop.protocol import WriteOptions

        roles = bos_token, eos_token, pad_token, chat_template, add_bos_token, add_eos_token
        options = WriteOptions(*roles, add_prefix_space, weights, llama_cpp, force)
        return dict(export(self._model, Path(path), format, options))

    def save_pretrained(
        self,
        folder: str | os.PathLike[str],
        *,
        bos_token: str | None = None,
        eos_token: str | None = None,
        pad_token: str | None = None,
        chat_template: str | None = None,
        **options: Any,
    ) -> None:
        """Write a folder for `AutoTokenizer`: standard files where they are exact, and otherwise our own class.

        It takes the options of `export`.
        """
        options |= {"bos_token": bos_token, "eos_token": eos_token, "pad_token": pad_token}
        self.export(folder, format="transformers", chat_template=chat_template, **options)

    def save_gguf(self, path: str | os.PathLike[str], **options: Any) -> None:
        """Write a GGUF file for llama.cpp, or raise ValueError if that would give other ids.

        It takes the options of `export`. With `weights` and `llama_cpp`, the file is a whole model.
        """
        self.export(path, format="gguf", **options)

    def export_obstacles(self) -> dict[str, str | None]:
        """Say where the model runs: for "huggingface", "gguf" and "tiktoken", why it does not export, or None."""
        from ..interop.formats import obstacles_of

        return obstacles_of(self._model)

    @classmethod
    def from_huggingface(cls, name_or_path: str | os.PathLike[str]) -> Self:
        """Import a BPE tokenizer from the hub, a folder or a tokenizer.json, as `from_pretrained` does."""
        from ..interop.formats import read_source
        from ..interop.protocol import ReadOptions

        model = read_source(name_or_path, ReadOptions(is_import=True))
        return cls._of(Learner(model))

    @classmethod
    def from_tiktoken(
        cls, path: str | os.PathLike[str], *, pretokenizer: object, special_tokens: Mapping[str, int] | None = None
    ) -> Self:
        """Import a rank file. It holds neither its pattern nor its special tokens with their ids, so pass those."""
        from ..interop.protocol import ReadOptions
        from ..interop.rank_file.reading import read
        from ..interop.sources import Located

        if not isinstance(special_tokens or {}, Mapping):
            raise TypeError("special_tokens must map each text to its id, as in {'<|endoftext|>': 100257}.")
        options = ReadOptions(pretokenizer=Pretokenizer.of(pretokenizer), special_tokens=special_tokens)
        model = read(Located(str(path), path), options)
        return cls._of(Learner(model))

    def to_huggingface(self) -> Any:
        """Return a `tokenizers.Tokenizer` that gives the same ids, or raise ValueError if none can."""
        from ..interop.formats import explaining_refusal
        from ..interop.tokenizer_json import TOKENIZER_JSON

        with explaining_refusal(TOKENIZER_JSON, self._model):
            return TOKENIZER_JSON.in_its_library(self._model)

    def to_tiktoken(self) -> Any:
        """Return a `tiktoken.Encoding` that gives the same ids, or raise ValueError if none can."""
        from ..interop.formats import explaining_refusal
        from ..interop.rank_file import RANK_FILE

        with explaining_refusal(RANK_FILE, self._model):
            return RANK_FILE.in_its_library(self._model)
