"""The digest of a shard job. Two jobs with the same one write the same bytes."""

import hashlib
import os

import msgspec

from ..model.model import Model
from ..reading.sections import Section
from ..storage.model_digest import content_digest
from ..storage.model_file import model_to_json

_FIRST_FORMATS = ("text", "jsonl", "json", "parquet")


def plan_of(model: Model, sections: list[Section], settings: list[object]) -> str:
    """It depends on what the files are, and not on the names that they were given by."""
    inputs = []
    for section in sections:
        file = section.file
        options = section.options
        place = file.location if "://" in file.location else os.path.realpath(file.location)
        reading = [options.format_of(file), file.decompressor, options.field, options.whole_files, options.encoding]
        inputs.append([os.fsencode(place), file.size, file.version, *reading, options.skips])
    job = msgspec.json.encode([content_digest(model), inputs, *settings])
    return hashlib.sha256(job).hexdigest()


def first_plan_of(model: Model, sections: list[Section], settings: list[object]) -> str | None:
    """Return the digest that the first release gave this job, so that its folders can be resumed."""
    inputs = []
    for section in sections:
        file = section.file
        options = section.options
        if options.format_of(file) not in _FIRST_FORMATS:  # It took such a file for lines of text.
            return None
        identity = {"name": file.name, "location": file.location, "size": file.size, "version": file.version}
        reading = {
            "field": options.field,
            "whole_files": options.whole_files,
            "codec": options.encoding,  # That release's word for it.
            "skips": options.skips,
            "format": options.format,
        }
        inputs.append([identity, reading])
    try:
        job = msgspec.json.encode([inputs, *settings]) + model_to_json(model)
    except UnicodeEncodeError:  # A file name that is not UTF-8.
        return None
    return hashlib.sha256(job).hexdigest()
