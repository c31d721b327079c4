"""A tokenizer's methods from text to ids and back, and those that show how."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, SupportsIndex

import msgspec

from .. import _native
from ..base.arguments import flag, items_of, one_of, thread_count, whole_number
from ..encoding.codec import Dropout
from ..encoding.reference import graph_of
from ..encoding.stream import StreamDecoder
from ..graph import Graph
from ..model.model import Model
from ..text.specials import NO_SPECIALS, AllowedSpecial
from .holder import Holder

if TYPE_CHECKING:
    from ..display.explanation import Explanation
    from ..encoding.codec import Arrays
    from ..reading.reader import Reader


class EncodingMethods(Holder):
    def encode(
        self, text: str, *, allowed_special: AllowedSpecial = (), dropout: float = 0.0, seed: int | None = None
    ) -> list[int]:
        """Return the text's ids. A special token's text is ordinary text unless `allowed_special` names it.

        `dropout` is the chance that each occurrence of a merge is skipped, or under the unigram rule, of a token.
        The same `seed` skips the same ones.

        Examples:
            >>> tokenizer = Tokenizer(special_tokens=["<s>"])
            >>> tokenizer.encode("<s>hi")
            [60, 115, 62, 104, 105]
            >>> tokenizer.encode("<s>hi", allowed_special="all")
            [256, 104, 105]
        """
        codec = self._codec()
        specials = codec.model.vocabulary.specials
        found = specials.added if allowed_special == () else specials.to_find(allowed_special)  # Spares a call.
        if dropout != 0:
            codec.model.sampling_rule()
            return codec.encode_with_dropout(text, found, Dropout.of(dropout, seed))
        return codec.encode(text, found)

    def encode_batch(
        self, texts: Iterable[str], *, allowed_special: AllowedSpecial = (), threads: int | None = None
    ) -> list[list[int]]:
        """Return each text's ids, using every core unless `threads` says otherwise."""
        return self._codec().encode_batch(_tuple_of(texts), self._to_find(allowed_special), thread_count(threads))

    def encode_to_numpy(
        self, texts: Iterable[str], *, allowed_special: AllowedSpecial = (), threads: int | None = None
    ) -> Arrays:
        """Return `(ids, bounds)`, where document `i` is `ids[bounds[i]:bounds[i + 1]]`. This is the fastest way.

        Examples:
            >>> ids, bounds = Tokenizer().encode_to_numpy(["hi", "you"])
            >>> ids.tolist(), bounds.tolist()
            ([104, 105, 121, 111, 117], [0, 2, 5])
        """
        from ..encoding.framing import needs_of
        from ..reading.reader import Inputs

        codec = self._codec()
        specials = self._to_find(allowed_special)
        if isinstance(texts, Inputs):
            return codec.encode_files(texts, needs_of(codec, specials), specials, thread_count(threads))
        return codec.encode_to_numpy(_tuple_of(texts), specials, thread_count(threads))

    def encode_to_shards(
        self,
        texts: Reader,
        folder: str | os.PathLike[str],
        *,
        layout: str = "npy",
        start_of_text: str | None = None,
        end_of_text: str | bool | None = True,
        allowed_special: AllowedSpecial = (),
        shard_size: int | None = None,
        model_name: str | None = None,
        progress: bool = False,
        threads: int | None = None,
        client: Any = None,
        force: bool = False,
    ) -> dict[str, Any]:
        """Write shards of ids, and return their manifest. The same call goes on where a killed one stopped.

        Args:
            layout: the files that a trainer reads: "npy", "megatron", "datatrove" or "llmc".
            start_of_text: a special token to put before each document.
            end_of_text: one to put after each, or False for none. By default, it is the model's own end token.
            shard_size: about how many bytes of input make a shard. By default 64 MB for "npy", and otherwise 1 GB.
            force: replace a manifest.json and files named like shards that are not this job's. By default, refuse.
        """
        from ..encoding.framing import Framing
        from ..shards.job import ShardJob
        from ..shards.layouts import LAYOUTS

        if threads is not None and client is not None:
            warnings.warn("threads has no effect with a client, whose workers do the encoding.", stacklevel=2)
        framing = Framing.of_shards(self._model, allowed_special, start_of_text, end_of_text)
        usual_size = LAYOUTS[one_of("layout", layout, tuple(LAYOUTS))].usual_size
        size = usual_size if shard_size is None else whole_number("shard_size", shard_size, 1)
        job = ShardJob(self._model, Path(folder).absolute(), framing, size, layout)
        manifest = job.run(
            self._files_of(texts), model_name, thread_count(threads), progress, client, flag("force", force)
        )
        return dict(msgspec.to_builtins(manifest))

    def encode_with_offsets(
        self, text: str, *, allowed_special: AllowedSpecial = ()
    ) -> tuple[list[int], list[tuple[int, int]]]:
        """Return the ids, and for each the `(start, end)` of the characters that it touches.

        Examples:
            >>> Tokenizer().encode_with_offsets("né")
            ([110, 195, 169], [(0, 1), (1, 2), (1, 2)])
        """
        from ..encoding.offsets import offsets_of

        ids = self.encode(text, allowed_special=allowed_special)
        starts, ends = offsets_of([text], ids, self._model, self._to_find(allowed_special))
        return ids, list(zip(starts.tolist(), ends.tolist(), strict=True))

    def tokenize(self, text: str, *, allowed_special: AllowedSpecial = ()) -> list[str]:
        """Return the text's token strings.

        A token's string is its text, with a backslash doubled, and each byte that is not valid UTF-8 written in hex.
        """
        strings = self._model.vocabulary.names_for_users
        return [strings[token_id] for token_id in self.encode(text, allowed_special=allowed_special)]

    def _to_find(self, allowed_special: AllowedSpecial) -> frozenset[str]:
        return self._model.vocabulary.specials.to_find(allowed_special)

    def decode(
        self, ids: Iterable[SupportsIndex], *, skip_special_tokens: bool = False, errors: str = "replace"
    ) -> str:
        """Return the text. `errors` says what to do with bytes that are not UTF-8, as for `bytes.decode`.

        Examples:
            >>> Tokenizer().decode([110, 195, 169])
            'né'
        """
        listed = ids if type(ids) is list else _ids_of(ids)  # Spares a call.
        return self._codec().join(listed, skip_special_tokens).decode("utf-8", errors)

    def decode_bytes(self, ids: Iterable[SupportsIndex], *, skip_special_tokens: bool = False) -> bytes:
        """Return the text as bytes, which need not be valid UTF-8 if the ids end inside a character."""
        return self._codec().join(_ids_of(ids), skip_special_tokens)

    def stream_decoder(self, *, skip_special_tokens: bool = False) -> StreamDecoder:
        """Return a decoder with `step(id)` and `flush()`, which give text as soon as it is certain.

        Examples:
            >>> stream = Tokenizer().stream_decoder()
            >>> [stream.step(token_id) for token_id in (110, 195, 169)]
            ['n', '', 'é']
        """
        return StreamDecoder(self._model, skip_special_tokens)

    def explain(self, text: str, *, allowed_special: AllowedSpecial = ()) -> list[Explanation]:
        """Return a tree for each of the text's tokens, with the merges that made it. Print one to see it.

        Each has its `token`, its `id`, the `step` of its merge and that merge's `parts`, which are trees again.

        Examples:
            >>> tokenizer = Tokenizer()
            >>> merges = tokenizer.train(["low"], num_merges=2)
            >>> print(*tokenizer.explain("low"))
            "low"  merge 2
            ├─ "lo"  merge 1
            │  ├─ "l"
            │  └─ "o"
            └─ "w"
        """
        from ..display.explanation import Explainer

        return Explainer(self._codec()).explain(text, self._to_find(allowed_special))

    def graph(self, text: str, num_merges: int | None = None) -> Graph:
        """Return the text's graph after the first `num_merges` merges, or after all."""
        return graph_of(self._normalized(text), self._model_after(num_merges))

    def draw(self, text: str, path: str | os.PathLike[str], num_merges: int | None = None) -> None:
        """Draw `graph(text, num_merges)` as .svg, .png or .dot, or the merges that lead to it as an animated .gif."""
        from ..display import drawing

        drawing.draw(self._normalized(text), self._model_after(num_merges), Path(path))

    def _normalized(self, text: str) -> str:
        _native.to_utf8(text)
        return "".join(stretch.text for stretch in self._model.stages(NO_SPECIALS).cut(text))

    def _model_after(self, num_merges: int | None) -> Model:
        from ..editing.shrinking import after_merges

        if num_merges is None:
            return self._model
        return after_merges(self._model, whole_number("num_merges", num_merges))


def _ids_of(ids: Iterable[SupportsIndex]) -> list[SupportsIndex]:
    if isinstance(ids, list):
        return ids
    if hasattr(ids, "tolist"):
        ids = ids.tolist()
    return list(items_of("ids", ids))


def _tuple_of(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(texts if isinstance(texts, list) else items_of("texts", texts))
