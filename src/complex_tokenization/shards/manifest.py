"""The list of a folder's shards, whatever their layout. docs/formats.md describes it."""

from pathlib import Path
from typing import Annotated

import msgspec

from ..base.records import Record
from ..model.model import Model

FORMAT = "complex_tokenization.shards"
VERSIONS = (1, 2)
MANIFEST = "manifest.json"
PLAN = ".plan"  # It is there while a job is unfinished.

DEFAULT_LAYOUT = "npy"  # The first release knows no other, so neither a manifest nor a plan names it.


class Shard(Record):
    name: Annotated[str, msgspec.Meta(pattern=r"^[0-9]+-[0-9]+\Z")]
    documents: int
    tokens: int


class ModelName(Record):
    file: str | None
    vocab_size: int
    vocabulary_sha256: str


class Manifest(Record, omit_defaults=True):
    format: str
    version: int
    model: ModelName
    dtype: str
    end_of_text: int | None
    plan: str
    documents: int
    tokens: int
    skipped: int
    shards: list[Shard]
    layout: str = DEFAULT_LAYOUT
    start_of_text: int | None = None


def vocabulary_digest(model: Model) -> str:
    """It names what the ids mean, and does not depend on how a release writes a model file."""
    import hashlib

    after_lengths = [len(token).to_bytes(4, "little") + token for token in model.vocabulary.tokens]
    return hashlib.sha256(b"".join(after_lengths)).hexdigest()


def shard_name(task: int, number: int) -> str:
    return f"{task:05}-{number:04}"


def task_of(name: str) -> int:
    return int(name.partition("-")[0])


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    if not path.exists():
        if (folder / PLAN).exists():
            raise ValueError(f"{folder} has no {MANIFEST} yet. If `ctok encode` was stopped, run it again to finish.")
        raise ValueError(f"{folder} has no {MANIFEST}. Restore it, or encode the text into another folder.")
    try:
        fields = msgspec.json.decode(path.read_bytes(), type=dict)
        if fields.get("format") == FORMAT and fields.get("version") in VERSIONS:
            return msgspec.convert(fields, Manifest)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise ValueError(f"{path} is damaged ({error}). Encode the text into another folder.") from None
    raise ValueError(f"{path} is not version 1 or 2 of {FORMAT}. If it is a later one, upgrade complex_tokenization.")
