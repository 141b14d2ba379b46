"""What a backend is asked. A request may come from another machine, so it is checked here, and names no path."""

import posixpath
from datetime import datetime
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints, model_validator

from trtfarm.core import digests
from trtfarm.core.diagnostics import Code, Diagnostic
from trtfarm.core.names import normal
from trtfarm.core.states import State
from trtfarm.options import BuildOptions, InputError
from trtfarm.sources import check_name, parse_gpu_archs

MAX_LIMIT = 10_000
MAX_MODELS = 100_000


def _below_folder(path: str) -> str:
    if path != posixpath.normpath(path) or path.split("/")[0] in ("", ".", "..") or not path.isprintable():
        raise ValueError(f"{path!r} is not a plain relative path")
    return path


def check_glob(pattern: str) -> str:
    if not pattern.strip() or not pattern.isprintable() or len(pattern) > 1000:
        raise InputError(f"{pattern[:100]!r} is not a glob of names, such as 'vision/*'")
    return normal(pattern.strip())


Digest = Annotated[str, StringConstraints(pattern=digests.PATTERN)]
FilePath = Annotated[str, StringConstraints(max_length=1000), AfterValidator(_below_folder)]
Glob = Annotated[str, StringConstraints(min_length=1, max_length=1000), AfterValidator(check_glob)]
Word = Annotated[str, StringConstraints(max_length=200)]


class Request(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class SubmittedModel(Request):
    """A model whose files the farm holds or, with `problem`, one whose files could not be read."""

    name: Annotated[str, AfterValidator(check_name)]
    main_file: FilePath = "model.onnx"
    files: dict[FilePath, Digest] = {}
    options: Annotated[dict[str, Any], AfterValidator(lambda data: BuildOptions.from_json(data).to_json())] = {}
    force: bool = False
    hold: bool = False
    # Left out when false, so that a request has the digest that it had before this field.
    no_verify: bool = Field(default=False, exclude_if=lambda value: not value)
    toolchain: Word | None = None
    platform: Word | None = None
    gpu_archs: Annotated[tuple[Word, ...], Field(max_length=64), AfterValidator(parse_gpu_archs)] = ()
    priority: int | None = Field(default=None, ge=0, le=9)
    problem: Diagnostic | None = None

    @model_validator(mode="after")
    def _has_main_file(self) -> Self:
        if self.problem is None and self.main_file not in self.files:
            raise ValueError("main_file must be one of files")
        if self.problem is not None and self.problem.code not in list(Code):
            raise ValueError("problem.code is not a diagnostic's code")
        return self


class Submission(Request):
    models: list[SubmittedModel] = Field(min_length=1, max_length=MAX_MODELS)
    idempotency_key: Word | None = None

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        if len({model.name for model in self.models}) < len(self.models):
            raise ValueError("each model of a submission needs its own name")
        return self


class JobQuery(Request):
    """`ref` is a batch's id or a job's. With none, the query covers the farm."""

    ref: str | None = None
    states: tuple[State, ...] = ()
    name: str | None = None  # Part of a name, in any letter case.
    finished_since: datetime | None = None
    limit: int = Field(default=100, ge=0, le=MAX_LIMIT)
    cursor: str | None = None


class EngineQuery(Request):
    name: str | None = None  # Part of a name, in any letter case.
    toolchain: str | None = None
    limit: int = Field(default=1000, ge=1, le=MAX_LIMIT)  # Counts names.
    cursor: str | None = None


class EventQuery(Request):
    after: int | None = Field(default=None, ge=0, lt=2**62)
    name: str | None = Field(default=None, max_length=1000)  # A glob.
    limit: int = Field(default=1000, ge=1, le=MAX_LIMIT)


def checked_limit(limit: int) -> int:
    if not 1 <= limit <= MAX_LIMIT:
        raise InputError(f"--limit must be from 1 to {MAX_LIMIT:,}")
    return limit
