"""The verbs, one module a subject. Rules, rights and transactions live here, for the CLI, HTTP and the dashboard."""

from trtfarm.service import batches, engines, events, files, fleet, jobs, names, rollouts, tokens  # noqa: F401
from trtfarm.service.base import ANSWERS, Service

__all__ = ["ANSWERS", "Service"]
