"""What every room uses: the native core, argument checks, errors, atomic files, batches, passages and the like."""

from ._native import MAX_DOCUMENT_BYTES, MAX_VOCABULARY, Prefix, is_utf8, last_pairs_by_merge
from .arguments import Record, StrPath, flag, items_of, one_of, one_or_several, real_number, thread_count, whole_number
from .atomic import locked, new_folder, remove_drafts, replacing, replacing_path
from .batches import Batch, Block, Jobs, Passage, batched, each_job, texts_in
from .errors import InexactError, import_extra, warn
from .naming import public, public_in
from .packaged import PACKAGE, packaged_table
from .passages import excerpts_of, parted, passages_of, spread_sample, without_lines_holding
from .progress import Advance, progress_bar
from .token_strings import fallback_byte, fallback_name, token_bytes, token_string
from .urls import WEB, redacted, split_chain, without_user
