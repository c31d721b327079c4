"""The list of a folder's shards, whatever their layout. docs/formats.md describes it."""

import hashlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated

import msgspec

from ..base import Record
from ..models import Model

FORMAT = "complex_tokenization.shards"
VERSION = 3
MANIFEST = "manifest.json"
PLAN = ".plan"  # It is there while a job is unfinished.

_MOST_TOKENS = 2**56  # Far from what 64 bits can count, even over many folders.


class Shard(Record, omit_defaults=True):
    name: Annotated[str, msgspec.Meta(pattern=r"^[0-9]+(-[0-9]+)+\Z")]
    documents: int  # With those of which it has only some ids.
    tokens: int
    continues: bool = False  # Its last document goes on in the next shard.


class ModelName(Record):
    file: str | None
    vocab_size: int
    vocabulary_sha256: str


class ChatSummary(Record):
    trained_tokens: int
    lengths: dict[str, int]  # In tokens: "shortest", "median", "99%" and "longest".


class Manifest(Record, kw_only=True):
    format: str = FORMAT
    version: int = VERSION
    model: ModelName
    layout: str = "npy"
    dtype: str
    start_of_text: int | None = None
    end_of_text: int | None
    plan: str
    documents: int
    tokens: int
    skipped: int
    shards: list[Shard]
    unknown_tokens: int | msgspec.UnsetType = msgspec.UNSET  # For a model that has one.
    chat: ChatSummary | msgspec.UnsetType = msgspec.UNSET  # With it, each shard has a mask.

    def __post_init__(self) -> None:
        counts = [count for shard in self.shards for count in (shard.documents - shard.continues, shard.tokens)]
        if min(counts, default=0) < 0 or sum(counts) > _MOST_TOKENS:
            raise ValueError("its shards have impossible sizes")
        if self.shards and self.shards[-1].continues:
            raise ValueError("its last document does not end")


def vocabulary_digest(tokens: Iterable[bytes]) -> str:
    """It names what the ids mean, and does not depend on how a release writes a model file."""
    after_lengths = [len(token).to_bytes(4, "little") + token for token in tokens]
    return hashlib.sha256(b"".join(after_lengths)).hexdigest()


def digests_of(model: Model) -> Iterator[str]:
    """Yield the digest of its vocabulary, and then those that it had before each renaming."""
    tokens = list(model.vocabulary.tokens)
    yield vocabulary_digest(tokens)
    special_ids = set(model.vocabulary.specials.ids.values())
    for names in reversed(model.renames):
        old_of = {new.encode(): old.encode() for old, new in names.items()}
        for token_id in special_ids:
            tokens[token_id] = old_of.get(tokens[token_id], tokens[token_id])
        yield vocabulary_digest(tokens)


def ends_of(name: str) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Return the task and the number of the first and of the last shard that this one was joined from."""
    numbers = tuple(map(int, name.split("-")))
    return numbers[:2], numbers[-2:]


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    if not path.exists():
        if (folder / PLAN).exists():
            raise ValueError(f"{folder} has no {MANIFEST} yet. If `ctok encode` was stopped, run it again to finish.")
        raise ValueError(f"{folder} has no {MANIFEST}. Restore it, or encode the text into another folder.")
    try:
        fields = msgspec.json.decode(path.read_bytes(), type=dict)
        if fields.get("format") == FORMAT and fields.get("version") in range(1, VERSION + 1):
            return msgspec.convert(fields, Manifest)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise ValueError(f"{path} is damaged ({error}). Encode the text into another folder.") from None
    raise ValueError(f"{path} is not version 1 to {VERSION} of {FORMAT}. If it is later, upgrade complex_tokenization.")
