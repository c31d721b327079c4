"""The digest of a shard job. Two jobs with the same one write the same bytes."""

import hashlib
import os

import msgspec

from ..base.urls import without_user
from ..model.model import Model
from ..reading.jobs import Task
from ..storage.model_digest import content_digest


def plan_of(model: Model, tasks: list[Task], settings: list[object]) -> str:
    """It depends on what the files are, and not on the names that they were given by."""
    digest = hashlib.sha256(msgspec.json.encode([content_digest(model), *settings]))
    for number, task in enumerate(tasks):
        for section in task:
            file = section.file
            # A password could be guessed from a digest of it.
            location = without_user(file.location) if "://" in file.location else os.path.realpath(file.location)
            identity = [os.fsencode(location), file.size, file.version, file.compression]
            digest.update(msgspec.json.encode([number, *identity, section.options.format_of(file), section.start]))
    return digest.hexdigest()
