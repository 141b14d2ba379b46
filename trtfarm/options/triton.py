"""The Triton settings that a recipe may carry, under the names that config.pbtxt gives them."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from trtfarm.core import quantities
from trtfarm.core.text import unknown_key
from trtfarm.options.profiles import Profile

_EXAMPLE = '{"max_batch_size": 8, "dynamic_batching": true}'


def parse_triton(value: object) -> dict[str, Any]:
    """One canonical form, from a mapping or its JSON."""
    if isinstance(value, str):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            raise ValueError(f"expected keys and values, or JSON such as {_EXAMPLE}") from None
    given = _mapping(value, ("max_batch_size", "dynamic_batching", "instance_group"))
    settings: dict[str, Any] = {}
    batching = given.get("dynamic_batching", False)
    if isinstance(batching, Mapping) or quantities.parse_switch(batching):
        settings["dynamic_batching"] = _batching(batching if isinstance(batching, Mapping) else {})
    if groups := _listed(given.get("instance_group", [])):
        settings["instance_group"] = [_group(group) for group in groups]
    if largest := _whole("max_batch_size", given.get("max_batch_size", 0)):
        settings["max_batch_size"] = largest
    if "dynamic_batching" in settings and not largest:
        raise ValueError("dynamic_batching needs a max_batch_size above 0")
    if max(settings.get("dynamic_batching", {}).get("preferred_batch_size", [0])) > largest:
        raise ValueError(f"a preferred_batch_size is above the max_batch_size, {largest}: lower it")
    return settings


def misfit(settings: Mapping[str, Any], profiles: Sequence[Profile]) -> str | None:
    """Why Triton could not serve an engine with these optimization profiles so, if it could not."""
    largest, every = settings.get("max_batch_size", 0), range(max(len(profiles), 1))
    if largest > 1 and not profiles:
        return "batching needs a dynamic first dimension: give min_shapes, opt_shapes and max_shapes"
    for group in settings.get("instance_group", [{}]):
        used = group.get("profile", every)
        if beyond := [index for index in used if index not in every]:
            return f"instance_group names profile {beyond[0]}, and the last one is {every[-1]}"
        if not (largest and profiles):
            continue
        for index in used:
            for r in profiles[index].ranges:
                if not r.max or r.max[0] < largest:
                    return (
                        f"max_batch_size is {largest}, and profile {index} gives {r.name!r} a batch of at most "
                        f"{r.max[0] if r.max else 0}: lower it, raise max_shapes, or choose profiles in instance_group"
                    )
        if not any(all(r.min[0] <= 1 for r in profiles[index].ranges) for index in used):
            return "no profile takes a batch of 1, which Triton sends when requests are few: start min_shapes at 1"
    return None


def _batching(value: object) -> dict[str, Any]:
    given = _mapping(value, ("max_queue_delay_microseconds", "preferred_batch_size", "preserve_ordering"))
    found = {
        "max_queue_delay_microseconds": _whole("the delay", given.get("max_queue_delay_microseconds", 0)),
        "preferred_batch_size": _wholes("preferred_batch_size", given.get("preferred_batch_size", []), least=1),
        "preserve_ordering": quantities.parse_switch(given.get("preserve_ordering", False)),
    }
    return {key: value for key, value in found.items() if value}


def _group(value: object) -> dict[str, Any]:
    given = _mapping(value, ("count", "gpus", "kind", "profile"))
    if str(given.get("kind", "gpu")).lower().removeprefix("kind_") not in ("gpu", "auto"):
        raise ValueError("an engine runs on a GPU: leave kind out, or write KIND_GPU")
    lists = {key: found for key in ("gpus", "profile") if (found := _wholes(key, given.get(key, [])))}
    return {"count": _whole("count", given.get("count", 1), least=1), **lists}


def _mapping(value: object, keys: Sequence[str]) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise ValueError(f"expected keys among {', '.join(keys)}, not {value!r}")
    given = {str(key).strip().lower().replace("-", "_"): item for key, item in value.items()}
    if unknown := sorted(given.keys() - set(keys)):
        raise ValueError(f"{unknown[0]!r}: {unknown_key(unknown[0], keys)}")
    if empty := [key for key, item in given.items() if item is None]:
        raise ValueError(f"{empty[0]} has no value: give it one, or leave it out")
    return given


def _listed(value: object) -> list[object]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _wholes(key: str, value: object, least: int = 0) -> list[int]:
    return sorted({_whole(key, item, least) for item in _listed(value)})


def _whole(key: str, value: object, least: int = 0) -> int:
    if not re.fullmatch("[0-9]{1,9}", str(value).strip()) or int(str(value)) < least:
        raise ValueError(f"{key} must be a whole number of {least} or more, not {value!r}")
    return int(str(value))
