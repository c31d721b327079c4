"""Joining tiny shards to their neighbours, as a trainer may need a whole batch from each.

Tasks are planned by their bytes, so only their results show which has few tokens.
"""

from contextlib import ExitStack

import numpy as np

from .files import ShardFiles
from .manifest import Shard, joined_name
from .writing import ShardWriter

_IDS_AT_ONCE = 1 << 22


def without_tiny_shards(shards: list[Shard], files: ShardFiles, size: int) -> list[Shard]:
    largest = max((shard.tokens for shard in shards), default=0)
    least = min(files.layout.least_tokens, max(size // 16, largest // 4))
    groups: list[list[Shard]] = []
    held = least
    for shard in shards:
        if held >= least:
            groups.append([])
            held = 0
        groups[-1].append(shard)
        held += shard.tokens
    if len(groups) > 1 and held < least:
        groups[-2:] = [groups[-2] + groups[-1]]
    return [group[0] if len(group) == 1 else joined(group, files) for group in groups]


def joined(shards: list[Shard], files: ShardFiles) -> Shard:
    """Write one shard with the ids of these. They stay until the folder is finished."""
    with ExitStack() as drafts:
        writer = ShardWriter(files, joined_name(shards[0].name, shards[-1].name), drafts)
        for shard in shards:
            stored = files.load_listed(shard)
            ends = stored.bounds()[1 : -1 if shard.continues else None] + writer.shard.tokens
            for start in range(0, shard.tokens, _IDS_AT_ONCE):
                writer.write(stored.ids[start : start + _IDS_AT_ONCE], np.empty(0, np.int64))
            writer.write(stored.ids[:0], ends)
        writer.finish()
    return writer.shard
