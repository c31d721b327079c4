"""Which files of a folder of data are the corpus."""

import re
import warnings
from collections.abc import Callable

from .formats import ALSO_AMONG_CODE, FORMAT_OF_EXTENSION
from .opening import File, one_of_each_extension
from .options import Options

_ABOUT_THE_DATA = re.compile(
    r"(?i:readme|licen[cs]e|copying|notice|citation|changelog)(?i:\.(txt|md|rst|cff))?"
    r"|(README|LICEN[CS]E)[-_.].*"
    r"|(dataset_infos?|dataset_dict|dataset-metadata|datapackage)\.json"
)


def corpus_of_folder(files: list[File], options: Options) -> list[File]:
    # A stray .json does not make a folder of other files one of data.
    has_data = any(_is_data(file, options) and file.extension != ".json" for file in one_of_each_extension(files))
    is_description = _description_test(files, options)

    def is_left_out(file: File) -> bool:
        return is_description(file) or (has_data and not _has_known_format(file))

    return _without(files, is_left_out)


def without_descriptions(files: list[File], options: Options) -> list[File]:
    return _without(files, _description_test(files, options))


def warn_of_left_out(files: list[File]) -> None:
    if files:
        message = f"Left out {len(files)} file(s) such as {files[0].name}. Name a file to have it read."
        warnings.warn(message, stacklevel=2)


def _without(files: list[File], is_left_out: Callable[[File], bool]) -> list[File]:
    kept: list[File] = []
    left_out: list[File] = []
    for file in files:
        if is_left_out(file):
            left_out.append(file)
        else:
            kept.append(file)
    warn_of_left_out(left_out)
    return kept


def _description_test(files: list[File], options: Options) -> Callable[[File], bool]:
    """Among data, a README or a licence does not belong to the corpus. Among text, it may be."""
    if options.format in (None, "text") and not any(_is_data(file, options) for file in one_of_each_extension(files)):
        return lambda file: False
    is_saved_dataset = any(file.base_name == "dataset_info.json" for file in files)

    def is_description(file: File) -> bool:
        name = file.base_name
        return bool(_ABOUT_THE_DATA.fullmatch(name)) or (is_saved_dataset and name == "state.json")

    return is_description


def _has_known_format(file: File) -> bool:
    return file.extension in FORMAT_OF_EXTENSION


def _is_data(file: File, options: Options) -> bool:
    extension = file.extension
    if extension in ALSO_AMONG_CODE:
        return options.format_of(file) != "text"
    return FORMAT_OF_EXTENSION.get(extension, "text") != "text"
