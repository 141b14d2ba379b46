"""Choosing the fewest nodes to spare, so that the error meets a budget."""

import math
from collections.abc import Callable, Mapping
from functools import cache
from itertools import accumulate
from typing import TypeVar

K = TypeVar("K")

_GUESSES = 3  # After these, the search halves its interval.
_RUINOUS = 1e3


def fewest(
    errors: Mapping[K, float], sizes: Mapping[K, int], measure: Callable[[frozenset[K]], float], budget: float
) -> frozenset[K]:
    """Spare those that cost the most error for their size first, and all if nothing less will do.

    `errors` has what each one causes by itself. Their squares about add up, which says where to `measure` next.
    """
    measure = cache(measure)
    costs = {key: min(error, _RUINOUS) ** 2 + 1e-20 for key, error in errors.items()}
    order = sorted(costs, key=lambda key: -costs[key] / (sizes[key] + 1))
    left = [*accumulate((costs[key] for key in reversed(order)), initial=0.0)][::-1]
    failed, passed, count, tries = -1, len(order), 0, 0
    while passed - failed > 1:
        error, tries = measure(frozenset(order[:count])), tries + 1
        failed, passed = (failed, count) if error <= budget else (count, passed)
        if tries > _GUESSES or not math.isfinite(error):
            count = (failed + passed) // 2
            continue
        guess = next(index for index, rest in enumerate(left) if rest * error**2 <= left[count] * budget**2)
        if guess >= passed == count:
            break
        count = min(max(guess, failed + 1), passed - 1)
    spared = frozenset(order[:passed])
    if not spared:
        return spared

    # A small node may have been spared before a large one that was enough by itself.
    room, fewer = (budget**2 - min(measure(spared), budget) ** 2) * 0.8, set(spared)
    for key in sorted(order[: passed - 1], key=costs.__getitem__):
        if (room := room - costs[key]) > 0:
            fewer.remove(key)
    return frozenset(fewer) if measure(frozenset(fewer)) <= budget else spared
