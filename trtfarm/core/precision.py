"""The report on an engine's precision. Types are named as `--precision` names them."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Spared:
    """A node that computes in a wider `type` than was asked for."""

    node: str
    op: str
    type: str
    reason: str


@dataclass(frozen=True)
class PrecisionReport:
    """`weights` and `multiplications` give the share in each type. The second, and `error`, need samples."""

    error: float | None = None
    weights: dict[str, float] = field(default_factory=dict)
    multiplications: dict[str, float] = field(default_factory=dict)
    spared: tuple[Spared, ...] = ()
