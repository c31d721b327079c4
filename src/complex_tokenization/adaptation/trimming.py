"""From an open model and the text of its languages to a smaller folder."""

from dataclasses import dataclass, field

import msgspec
import numpy as np

from ..api.tokenizer import Tokenizer
from ..base import StrPath, new_folder, public_in, thread_count, whole_number
from ..corpus.texts import Texts, counts_of, readable_again
from ..editing.extending import with_unused_ids
from ..editing.trimming import trimmed
from ..interop.protocol import ReadOptions
from ..models import CountSettings
from .checkpoint import ONLY_THE_TOKENIZER, Checkpoint
from .folders import encodable_lines, opened, write_tokenizer
from .new_rows import ID_MAP
from .safetensors_file import Change
from .summary import compared


@public_in("complex_tokenization.adaptation")
@dataclass(frozen=True)
class Trimming:
    """The result of `trim`. Each pair holds the figure before and the figure after.

    Attributes:
        tokenizer: the trimmed tokenizer.
        old_ids: for each id, the same token's id in the original.
        scripts: those of the text, whose likeliest tokens fill the room that is left.
        sizes: of the vocabulary.
        parameters: of the weights, or None if the source was only a tokenizer.
        tokens: of the text.
        lost_used: how many tokens that the text uses did not fit.
        lost_characters: how many tokens for single characters did not fit. Such a character is now unknown.
    """

    tokenizer: Tokenizer
    old_ids: list[int] = field(repr=False)
    scripts: list[str]
    sizes: tuple[int, int]
    parameters: tuple[int, int] | None
    tokens: tuple[int, int]
    lost_used: int
    lost_characters: int

    def __str__(self) -> str:
        lines = [f"Kept {self.sizes[1]:,} of {self.sizes[0]:,} tokens, for {', '.join(self.scripts) or 'the text'}."]
        if self.parameters:
            before, after = self.parameters
            lines.append(f"Weights: {before:,} parameters before, {after:,} now ({after / before:.1%}).")
        before, after = self.tokens
        if self.lost_used:
            more = f"It takes {after / before - 1:.1%} more tokens"
            lines.append(f"This size has no room for {self.lost_used:,} tokens that the text uses. {more}.")
        else:
            lines.append("Every token that the text uses is kept.")
        if self.lost_characters:
            lines.append(f"This size has no room for {self.lost_characters:,} single characters, which become unknown.")
        return "\n".join(lines)


def trim(
    source: StrPath | Tokenizer,
    texts: Texts,
    output: StrPath,
    *,
    vocab_size: int,
    family: str | None = None,
    revision: str | None = None,
    subfolder: str | None = None,
    progress: bool = False,
    threads: int | None = None,
) -> Trimming:
    """Cut an open model's vocabulary down to the languages of `texts`, and write a folder that transformers loads.

    The arguments are as for `adapt`. A text whose tokens are all kept gives the model's same output as before.
    """
    size = whole_number("vocab_size", vocab_size, 1)
    threads = thread_count(threads)
    original, folder = opened(source, ReadOptions(family, revision, subfolder))
    checkpoint = Checkpoint.in_folder(folder, len(original.vocabulary)) if folder else None
    if checkpoint and checkpoint.is_whisper:
        raise ValueError(f"Whisper tells what an id is by where it lies, so it cannot be trimmed. {ONLY_THE_TOKENIZER}")
    named_ids = checkpoint.ids_to_keep() if checkpoint else set()
    texts = readable_again(texts)
    with new_folder(output) as draft:
        model = with_unused_ids(original, max(named_ids, default=0) + 1)
        result = trimmed(model, counts_of(texts, CountSettings.of(model), threads, progress), size, named_ids, threads)
        old_ids = list(result.model.parent_ids)
        old, new = Tokenizer.of(original), Tokenizer.of(result.model)
        parameters = None
        if checkpoint:
            changes = {table.name: Change(np.array(old_ids)) for table in checkpoint.tables}
            written = checkpoint.write(draft, changes, {old_id: new_id for new_id, old_id in enumerate(old_ids)})
            parameters = checkpoint.parameter_count, written.parameter_count
        write_tokenizer(new, checkpoint, draft, encodable_lines(texts, original))
        (draft / ID_MAP).write_bytes(msgspec.json.encode({"old_ids": old_ids}) + b"\n")
        tokens, _ = compared(old, new, encodable_lines(texts, original), threads)
    sizes = old.vocab_size, new.vocab_size
    lost = result.lost_used, result.lost_characters
    return Trimming(new, old_ids, result.scripts, sizes, parameters, tokens or (1, 1), *lost)
