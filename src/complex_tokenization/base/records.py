"""The base of all that our files hold as JSON."""

import msgspec


class Record(msgspec.Struct, forbid_unknown_fields=True):
    """An unknown field is refused, since passing over it could change ids."""

    def lowest_version(self) -> int:
        """Return the first version of its file's format that can hold this."""
        return 1
