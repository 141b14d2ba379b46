"""What a network's inputs do not settle: random draws, and values that TensorRT leaves undefined."""

import numpy as np

from trtfarm.importer.evaluator.arrays import Array, DType, limits


class Chance:
    """Models often compute an undefined value and then select it away, so that alone is no fault.

    A run that meets one is repeated with other values in its place, and its outputs must not change.
    """

    TRIALS = 3

    def __init__(self, seed: int | None) -> None:
        self._seed = np.random.SeedSequence(seed)
        self.undefined: str | None = None
        self.begin(0)

    def begin(self, trial: int) -> None:
        self._trial = trial
        self.rng = np.random.default_rng(self._seed)

    def stand_in(self, dtype: DType, problem: str) -> Array:
        self.undefined = self.undefined or problem
        return np.array((0, *limits(dtype))[self._trial]).astype(dtype)
