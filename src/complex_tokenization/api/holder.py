"""What all of `Tokenizer`'s methods stand on. Each module beside this one adds the methods for one job."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

from ..encoding.engines import codec_for
from ..model.model import Model
from ..training.learner import Learner

if TYPE_CHECKING:
    from ..corpus.countable import Countable
    from ..corpus.counting import Counts
    from ..corpus.uses import SourceStats
    from ..encoding.codec import Codec
    from ..reading.reader import Inputs
    from ..text.bans import Ban


class Holder:
    """Holds one model. What loading and encoding do not need is imported where it is used, for a quick start."""

    def _hold(self, learner: Learner, engine: str) -> None:
        self._learner = learner
        self._engine = engine
        self._last_codec: Codec | None = None
        self._source_stats: list[SourceStats] = []

    @classmethod
    def _of(cls, learner: Learner, engine: str = "native") -> Self:
        holder = cls.__new__(cls)
        holder._hold(learner, engine)
        return holder

    def _derived(self, model: Model) -> Self:
        """Return a tokenizer for a model whose merges are the first of this one's."""
        return self._of(Learner(model, self._learner.history), self._engine)

    def __getstate__(self) -> dict[str, Any]:
        from .pickles import state_of

        return state_of(self._learner, self._engine)

    def __setstate__(self, state: Any) -> None:
        from .pickles import from_state

        self._hold(*from_state(state))

    def __copy__(self) -> Self:
        return self._derived(self._model)

    @property
    def _model(self) -> Model:
        return self._learner.model

    def _codec(self) -> Codec:
        model = self._learner.model
        codec = self._last_codec
        if codec is None or codec.model is not model:
            codec = codec_for(model, self._engine)
            self._last_codec = codec
        return codec

    @staticmethod
    def _files_of(texts: object) -> Inputs:
        from ..reading.reader import Inputs

        if not isinstance(texts, Inputs):
            raise TypeError(f"This needs files that can be read again, so pass a Reader, not {type(texts).__name__}.")
        return texts

    def _counts(
        self, texts: Countable, threads: int, progress: bool, ban: Ban | None = None, may_widen: bool = False
    ) -> Counts:
        from ..corpus.countable import counts_of
        from ..model.count_settings import CountSettings

        return counts_of(texts, CountSettings.of(self._model, ban, may_widen), threads, progress)
