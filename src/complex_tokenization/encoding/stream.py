"""Decoding one id at a time."""

import codecs

from ..model.model import Model


class StreamDecoder:
    """Gives text as soon as it is certain. The steps and the flush join to what `decode` gives."""

    def __init__(self, model: Model, skip_special_tokens: bool) -> None:
        self._model = model
        self._tokens = model.vocabulary.tokens_to_decode(skip_special_tokens)
        self._restorer = model.settings.scripts.restorer
        self._unsorted = self._spelled = b""
        self._utf8 = codecs.getincrementaldecoder("utf-8")("replace")

    def step(self, id: int) -> str:
        return self._decode(self._tokens[self._model.vocabulary.checked_id(id)], final=False)

    def flush(self) -> str:
        """Return what was held back, and start afresh."""
        return self._decode(b"", final=True)

    def _decode(self, data: bytes, final: bool) -> str:
        if self._model.settings.scripts:
            data, self._unsorted = self._restorer.sort_groups(self._unsorted + data, final)
            data, self._spelled = self._restorer.unspell(self._spelled + data, final)
        return self._utf8.decode(data, final)
