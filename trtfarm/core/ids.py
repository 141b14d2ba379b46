"""Ids as users see them: `job-12`, `batch-3`, `rollout-1`. The database holds only the number."""

import re
from typing import Literal

from trtfarm.core.errors import NotFound

Kind = Literal["job", "batch", "rollout", "worker"]


def show(kind: Kind, number: int) -> str:
    return f"{kind}-{number}"


def match(kind: Kind, text: str) -> int | None:
    """The number, if `text` is an id of this kind."""
    found = re.fullmatch(rf"{kind}-([0-9]{{1,18}})", text.strip().lower())
    return int(found[1]) if found else None


def parse(kind: Kind, text: str) -> int:
    number = match(kind, text)
    if number is None:
        raise NotFound(f"{text!r} is not a {kind}'s id, which looks like {kind}-12")
    return number


def parse_batch_or_job(text: str) -> tuple[Kind, int]:
    for kind in ("batch", "job"):
        if (number := match(kind, text)) is not None:
            return kind, number
    raise NotFound(f"{text!r} is neither a batch's id nor a job's, which look like batch-3 and job-12")
