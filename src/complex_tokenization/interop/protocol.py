"""What every format shares: the options of reading and writing, and the roles of special tokens."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, TypedDict

import msgspec

from ..base.errors import InexactError
from ..model.model import Model
from ..model.roles import TOKEN_ROLES, Roles, Template
from ..text.splitters import Pretokenizer

Source = str | os.PathLike[str]  # A path, a URL or a name on the hub.


class ReadOptions(NamedTuple):
    """What a caller says beside the source."""

    family: str | None = None
    revision: str | None = None
    subfolder: str | None = None
    pretokenizer: Pretokenizer | None = None
    special_tokens: Mapping[str, int] | None = None
    is_import: bool = False  # An import takes no model of ours.

    @property
    def describe_ranks(self) -> bool:
        return self.family is not None or self.pretokenizer is not None


class WriteOptions(NamedTuple):
    """What a caller says beside the path. `Tokenizer.export` says what each means, and None is "not given"."""

    bos_token: str | None = None
    eos_token: str | None = None
    pad_token: str | None = None
    chat_template: str | None = None
    add_bos_token: bool | None = None
    add_eos_token: bool | None = None
    add_prefix_space: bool | None = None
    weights: Source | None = None
    llama_cpp: Source | None = None
    force: bool = False  # Every format honours it.


ROLE_OPTIONS = ("bos_token", "eos_token", "pad_token", "chat_template", "add_bos_token", "add_eos_token")


class UnsupportedError(ValueError):
    """A sound file has what we cannot run. The message goes on from "because of"."""


def loses_text(what: str, families: str | None = None) -> UnsupportedError:
    like = f" as in {families}," if families else ""
    return UnsupportedError(f"{what},{like} which loses text: decoding could not give it back")


class Exported(TypedDict):
    format: str
    note: str  # What to know before loading it.
    arguments: dict[str, Any]  # What its library needs and the file cannot hold.


class Format(ABC):
    """A format to export. Every program loads the table, so a format imports its writer only when it is used."""

    name: ClassVar[str]  # As `--format` takes it.
    title: ClassVar[str]  # As messages call it.
    extension: ClassVar[str | None] = None  # Of the output names that ask for it.
    advice: ClassVar[str | None] = None  # How to get it, for a model that another format refuses.
    options: ClassVar[tuple[str, ...]] = ()  # The fields of WriteOptions that it honours.

    @abstractmethod
    def check(self, model: Model) -> None:
        """Raise InexactError if this format cannot express the model."""

    @abstractmethod
    def write(self, model: Model, path: Path, options: WriteOptions) -> Exported:
        """Write the model, which has the chosen roles by now, or raise as `check` does and write nothing."""

    def obstacle(self, model: Model) -> InexactError | None:
        """Return why the model does not fit, or None if it does."""
        try:
            self.check(model)
        except InexactError as error:
            return error
        return None


def roles_with_start_token(named: Mapping[str, str], ids: Mapping[str, int]) -> Roles:
    """`named` maps roles to special tokens. The makers put the start token before each text."""
    return with_tokens_around(msgspec.convert(named, Roles), ids, adds_bos=True, adds_eos=False)


def with_tokens_around(roles: Roles, ids: Mapping[str, int], adds_bos: bool, adds_eos: bool) -> Roles:
    before = {roles.bos_token: ids[roles.bos_token]} if adds_bos and roles.bos_token else {}
    after = {roles.eos_token: ids[roles.eos_token]} if adds_eos and roles.eos_token else {}
    return msgspec.structs.replace(roles, post_processor=Template.around_each_text(before, after))


def with_chosen_roles(model: Model, options: WriteOptions) -> Model:
    chosen = Roles(
        bos_token=options.bos_token,
        eos_token=options.eos_token,
        pad_token=options.pad_token,
        chat_template=options.chat_template,
    )
    _check_are_special(chosen, model)
    roles = model.roles.overlaid(chosen)
    if options.add_bos_token is not None or options.add_eos_token is not None:
        before, after = model.roles.ids_around()
        adds_bos = bool(before) if options.add_bos_token is None else options.add_bos_token
        adds_eos = bool(after) if options.add_eos_token is None else options.add_eos_token
        for role, is_added in (("bos", adds_bos), ("eos", adds_eos)):
            if is_added and getattr(roles, f"{role}_token") is None:
                raise ValueError(f"There is no {role}_token to add. Name one with {role}_token (--{role}-token TOKEN).")
        roles = with_tokens_around(roles, model.vocabulary.specials.ids, adds_bos, adds_eos)
    return replace(model, roles=roles)


def _check_are_special(roles: Roles, model: Model) -> None:
    specials = model.vocabulary.specials.ids
    for role in TOKEN_ROLES:
        text = getattr(roles, role)
        if text is not None and text not in specials:
            raise ValueError(
                f"{text!r} cannot be the {role}, as it is not among the special tokens, {list(specials)[:20]}. "
                "Add it with add_special_tokens in Python, or train with it (`ctok train --special TOKEN`)."
            )
