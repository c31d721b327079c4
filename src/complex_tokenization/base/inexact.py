"""The refusal of an export."""


class InexactError(ValueError):
    """A format cannot express a model. The message is the reason alone, and `remedy` says how to be rid of it."""

    def __init__(self, reason: str, remedy: str = "") -> None:
        super().__init__(reason)
        self.remedy = remedy
