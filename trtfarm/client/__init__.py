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
from trtfarm.client.rollout_types import (
    Change,
    Event,
    Events,
    Export,
    ExportedModel,
    History,
    Measures,
    Protection,
    Protections,
    Revision,
    Rollout,
    RolloutModel,
    Rollouts,
    RolloutSummary,
    Switch,
)
from trtfarm.client.wire import NewToken, Token, Tokens
from trtfarm.core.diagnostics import Diagnostic
from trtfarm.core.errors import Blocked, Conflict, Damaged, Denied, FarmError, NoEngine, NotFound, Unavailable
from trtfarm.core.roles import Role
from trtfarm.core.states import Failure, RolloutVerdict, State
from trtfarm.options import InputError

__all__ = [
    "Attempt",
    "Blocked",
    "Blocker",
    "Change",
    "Check",
    "CheckedModel",
    "Cleanup",
    "Conflict",
    "Damaged",
    "Denied",
    "Diagnostic",
    "Engine",
    "Engines",
    "Event",
    "Events",
    "Export",
    "ExportedModel",
    "Failure",
    "Farm",
    "FarmError",
    "Finding",
    "Health",
    "History",
    "InputError",
    "Job",
    "Measures",
    "NewToken",
    "NoEngine",
    "NotFound",
    "Progress",
    "Protection",
    "Protections",
    "Report",
    "Revision",
    "Role",
    "Rollout",
    "RolloutModel",
    "RolloutSummary",
    "RolloutVerdict",
    "Rollouts",
    "ServedEngine",
    "State",
    "Status",
    "Switch",
    "Token",
    "Tokens",
    "Unavailable",
    "Upgrade",
    "Worker",
    "Workers",
]
