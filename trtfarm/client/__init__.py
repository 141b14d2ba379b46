"""The Python API: the same verbs as the command line, with typed results.

from trtfarm.client import Farm

with Farm() as farm:
    status = farm.convert("models/", output="engines/", precision="fp16")
"""

from trtfarm.client.farm import Farm
from trtfarm.client.results import (
    Attempt,
    Blocker,
    Check,
    CheckedModel,
    Cleanup,
    Engine,
    Engines,
    Finding,
    Health,
    Job,
    Progress,
    Report,
    ServedEngine,
    Status,
    Upgrade,
    Worker,
    Workers,
)
from trtfarm.diagnostics import Diagnostic
from trtfarm.errors import Conflict, Damaged, FarmError, NoEngine, NotFound, Unavailable
from trtfarm.options import InputError
from trtfarm.states import Failure, State

__all__ = [
    "Attempt",
    "Blocker",
    "Check",
    "CheckedModel",
    "Cleanup",
    "Conflict",
    "Damaged",
    "Diagnostic",
    "Engine",
    "Engines",
    "Failure",
    "Farm",
    "FarmError",
    "Finding",
    "Health",
    "InputError",
    "Job",
    "NoEngine",
    "NotFound",
    "Progress",
    "Report",
    "ServedEngine",
    "State",
    "Status",
    "Unavailable",
    "Upgrade",
    "Worker",
    "Workers",
]
