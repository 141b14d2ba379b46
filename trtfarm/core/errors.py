"""What the farm raises. Each message says what is wrong and what to do, and holds no password."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

_PASSWORDS = re.compile(r"(://[^:/@\s]*:)\S*(?=@)|([?&]password=)[^&\s]*", re.IGNORECASE)


def mask(text: str) -> str:
    """`text` with the password of each URL in it hidden."""
    return _PASSWORDS.sub(lambda match: f"{match[1] or match[2]}***", text)


class InputError(ValueError):
    """The command is wrong as it was given, and nothing has been done."""


class FarmError(Exception):
    """The command or the set-up is wrong."""

    def __init__(self, message: str) -> None:
        super().__init__(mask(message))


class NotFound(FarmError):
    """The farm has no such job, batch, name or engine."""


class Conflict(FarmError):
    """The request is sound, and the farm's present state does not allow it."""


class NoEngine(Conflict):
    """The name or the job is known, and has no engine to give."""


class Blocked(Conflict):
    """A rollout has names that are pending or have regressed, or a release would break a protected name."""


class Denied(FarmError):
    """The server does not know the token, or the token may not do this."""


class Unavailable(FarmError):
    """The database or a server cannot be used just now. Trying again may work."""


class StorageFull(Unavailable):
    """The database's disk has no room."""


class Damaged(FarmError):
    """Stored bytes no longer match their checksum."""


@contextmanager
def naming_damage(model: str) -> Iterator[None]:
    """A store knows a file only by its digest."""
    try:
        yield
    except Damaged as error:
        raise Damaged(f"the engine of {model}: {error}") from error
