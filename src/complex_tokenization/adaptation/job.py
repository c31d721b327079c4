"""From an open model and a text to a folder."""

import gc
from collections.abc import Iterable
from functools import partial
from typing import Any

import msgspec

from ..api.tokenizer import Tokenizer
from ..base import StrPath, _native, flag, items_of, new_folder, one_or_several, thread_count, whole_number
from ..corpus.texts import Mixture, Texts, counts_of, map_sources, readable_again
from ..editing import extending
from ..editing.repatterning import stranded_ids
from ..interop.formats import GGUF
from ..interop.protocol import ReadOptions
from ..models import CountSettings
from ..rules import Rank
from ..text import Ban, script_named
from ..training.merging import widened_for
from .checkpoint import Checkpoint
from .folders import before_the_specials, encodable_lines, opened, prompting_class, write_tokenizer
from .new_rows import ID_MAP, change_of, chosen_starts, own_old_ids
from .running import bits_of_samples, check_loadable, is_loadable, is_masked_model, loaded_model
from .summary import Adaptation, SplitText, compared, sample_of, unknown_shares


def adapt(
    source: StrPath | Tokenizer,
    texts: Texts,
    output: StrPath,
    *,
    add: int,
    special_tokens: Iterable[str] = (),
    fit: int = 0,
    keep: Texts | None = None,
    keep_size: bool = False,
    keep_pattern: bool = False,
    scripts: str | Iterable[str] = "auto",
    banned: Iterable[Any] = (),
    input_rows: str | None = None,
    output_rows: str | None = None,
    bits_per_byte: bool = False,
    seed: int | None = None,
    family: str | None = None,
    revision: str | None = None,
    subfolder: str | None = None,
    progress: bool = False,
    threads: int | None = None,
) -> Adaptation:
    """Give an open model tokens for a new language, and write a folder that plain transformers loads.

    Args:
        source: a `Tokenizer`, or whatever `Tokenizer.from_pretrained` takes. A folder's or a hub name's weights are
            adapted too. The source is never changed.
        texts: the documents of the new language, or a `Mixture` of several.
        output: the folder to write. It must be new or empty.
        add: how many tokens to add.
        special_tokens: more to add beside those, such as the code of the new language.
        fit: how many tokens of `texts` to train the new rows on. With none, they stay as they start.
        keep: documents that the model must go on serving, such as English and code.
        keep_size: prune as many tokens as are added: those that `texts` and `keep` use least.
        keep_pattern: leave the pattern alone, even if it cuts at the new text's marks.
        scripts: the Unicode scripts that new tokens come from. "auto" takes the text's own, and "all" takes any.
        banned: as for `Tokenizer.train`. No new token is learned from their matches, and no row is fitted on them.
        input_rows: how a new token's embedding starts: "mean", "first" or "last", each with or without "+frequency".
            By default, the best that we measured.
        output_rows: likewise for its row in the output layer.
        bits_per_byte: run the model before and after, which loads it whole.
        seed: for fitting. By default, 0.
        family: as for `Tokenizer.from_pretrained`.
        revision: likewise.
        subfolder: likewise.
        progress: show bars.
        threads: how many to use. By default, one for each core.
    """
    add = whole_number("add", add, 1, _native.MAX_VOCABULARY)
    fit = whole_number("fit", fit)
    if seed is not None and not fit:
        raise ValueError("Only fitting draws random numbers. Give `fit` too, or leave `seed` out.")
    seed = whole_number("seed", 0 if seed is None else seed)
    threads = thread_count(threads)
    named_scripts = None if scripts in ("auto", "all") else list(map(script_named, one_or_several("scripts", scripts)))
    if named_scripts == []:
        raise ValueError('`scripts` must name at least one, or be "auto" or "all".')
    ban = Ban.of(banned)
    if flag("keep_size", keep_size) and keep is None:
        raise ValueError("`keep_size` could prune all of English. Give text that the model must serve, with `keep`.")
    original, folder = opened(source, ReadOptions(family, revision, subfolder))
    original = extending.as_extensible(original)
    specials = list(items_of("special_tokens", special_tokens))
    is_masked = bool(folder and is_masked_model(folder))
    if (bits_per_byte or (fit and not is_masked)) and folder and folder.file("config.json"):
        check_loadable(folder)
    checkpoint = Checkpoint.in_folder(folder, len(original.vocabulary)) if folder else None
    if checkpoint is None and (fit or input_rows or output_rows or bits_per_byte):
        options = "`fit`, `input_rows`, `output_rows` and `bits_per_byte`"
        raise ValueError(f"The source is only a tokenizer. Leave out {options}.")
    if checkpoint and fit:
        from .fitting import Fitting, check_fittable  # It needs torch.

        check_fittable(checkpoint, add, fit)
    starts = chosen_starts(input_rows, output_rows, bool(checkpoint and checkpoint.is_tied))
    named_ids = checkpoint.named_ids(0 if keep_size else add + len(specials)) if checkpoint else set()
    own_class = prompting_class(checkpoint) if checkpoint else None
    keep_pattern = flag("keep_pattern", keep_pattern) or own_class is not None or not original.is_lossless
    has_times = bool(checkpoint and checkpoint.is_whisper)
    if has_times and specials:
        raise ValueError("Whisper tells its special tokens by where they lie. Leave `special_tokens` out.")
    if keep_size and not (isinstance(original.rule, Rank) and original.is_lossless):
        raise ValueError("`keep_size` is for BPE that loses no text. Leave it out, and run `ctok trim` on the result.")
    if checkpoint and has_times:
        named_ids.add(checkpoint.length - 1)  # The last time, which older tokenizers lack.
    texts = readable_again(texts)
    text = map_sources(SplitText, texts) if isinstance(texts, Mixture) else SplitText(texts)
    kept = None if keep is None else readable_again(keep)
    if kept is not None and not any(encodable_lines(kept, original)):
        raise ValueError("The text to keep is empty. Give it what the model must go on serving.")

    with new_folder(output) as draft:
        model = extending.with_unused_ids(original, max(named_ids, default=0) + 1)
        counts = counts_of(text, CountSettings.of(model, ban, may_widen=not keep_pattern), threads, progress)
        sources = text.sources if isinstance(text, Mixture) else [text]
        held_out = partial(encodable_lines, [document for source in sources for document in source.held_out], original)
        if fit and not any(held_out()):
            raise ValueError("The text is too short to hold any out, which judging a fit needs. Give it more text.")
        if not keep_pattern:
            model = widened_for(model, counts)
        if scripts == "auto":
            named_scripts = extending.scripts_of_text(model, counts, threads)
        extension = extending.extended(model, counts, add, named_scripts, threads, progress)
        added = len(extension.pieces)
        extension = extending.with_special_tokens(extension, specials)
        moved_ids: dict[int, int] = {}
        if keep_size:
            kept_counts = counts_of(encodable_lines(kept, model), CountSettings.of(model), threads, progress)
            extension = extending.at_old_size(extension, [counts, kept_counts], named_ids, threads)
        elif has_times:
            extension, moved_ids = before_the_specials(extension)
        if checkpoint:
            rows = checkpoint.old_rows_for(len(model.vocabulary), len(extension.model.vocabulary), moved_ids)
            tables = checkpoint.tables.items()
            changes = {table.name: change_of(table, starts[side], original, extension, rows) for table, side in tables}
            written = checkpoint.write(draft, changes, moved_ids)
        old, new = Tokenizer.of(original), Tokenizer.of(extension.model)
        write_tokenizer(new, checkpoint, draft, encodable_lines(text, original))
        old_id_of = {moved_ids.get(old_id, old_id): old_id for old_id in range(old.vocab_size)}
        old_ids = [None if each in extension.pieces else old_id_of.get(each) for each in range(new.vocab_size)]
        kept_ids = (each for document in encodable_lines(kept, original) for each in new.encode(document))
        trainable_ids = sorted([*extension.pieces, *own_old_ids(extension, named_scripts or (), kept_ids)])
        id_map = {"old_ids": old_ids, "pieces": extension.pieces, "trainable_ids": trainable_ids}
        (draft / ID_MAP).write_bytes(msgspec.json.encode(id_map) + b"\n")

        judged = {"new": held_out, "keep": partial(encodable_lines, kept, original)}
        tokens, _ = compared(old, new, judged["new"](), threads)
        kept_tokens, kept_share_changed = compared(old, new, judged["keep"](), threads)
        bits = {}
        outcome = None
        if fit and folder:
            fitting = Fitting(old, new, trainable_ids, is_masked, text, kept, ban, fit, seed, threads, progress)
            outcome = fitting.run(folder, written, sample_of(held_out))
            for name, (first, unfitted, fitted) in outcome.bits_per_byte.items():
                bits[name] = (first, fitted if outcome.is_kept else unfitted)
        elif bits_per_byte and folder:
            samples = {name: sample for name, documents in judged.items() if (sample := sample_of(documents))}
            before = bits_of_samples(loaded_model(folder), old, samples)
            after = bits_of_samples(loaded_model(written.folder), new, samples)
            bits = {name: (before[name], after[name]) for name in samples}
        if fit or bits_per_byte:
            gc.collect()  # A loaded model maps its files, and Windows cannot move the draft while it does.
        is_widened = model.phase.pretokenizer != original.phase.pretokenizer
        return Adaptation(
            tokenizer=new,
            old_ids=old_ids,
            added=added,
            pruned=len(extension.pieces) if keep_size else 0,
            scripts=named_scripts,
            pattern=(str(original.phase.pretokenizer), str(model.phase.pretokenizer)),
            stranded=len(stranded_ids(original, model)) if is_widened else 0,
            loses_gguf=is_widened and GGUF.obstacle(original) is None,
            has_weights=checkpoint is not None,
            tokens=tokens,
            kept_tokens=kept_tokens,
            kept_share_changed=kept_share_changed,
            bits_per_byte=bits,
            can_fit=bool(checkpoint and folder and not checkpoint.is_quantized and (is_masked or is_loadable(folder))),
            fit=outcome,
            unknown_shares=unknown_shares(old, new, list(held_out())),
        )
