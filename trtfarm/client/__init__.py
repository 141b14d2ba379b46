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
from trtfarm.client.wire import NewToken, Token, Tokens
from trtfarm.diagnostics import Diagnostic
from trtfarm.errors import Conflict, Damaged, Denied, FarmError, NoEngine, NotFound, Unavailable
from trtfarm.options import InputError
from trtfarm.roles import Role
from trtfarm.states import Failure, State

__all__ = [
    "Attempt",
    "Blocker",
    "Check",
    "CheckedModel",
    "Cleanup",
    "Conflict",
    "Damaged",
    "Denied",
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
    "NewToken",
    "NoEngine",
    "NotFound",
    "Progress",
    "Report",
    "Role",
    "ServedEngine",
    "State",
    "Status",
    "Token",
    "Tokens",
    "Unavailable",
    "Upgrade",
    "Worker",
    "Workers",
]
