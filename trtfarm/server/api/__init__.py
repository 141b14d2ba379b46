"""The routes under /api/v1/. Each checks its arguments, and calls one method of the backend."""

from trtfarm.server.api import files, jobs, rollouts, tokens

ROUTERS = (
    jobs.batch_routes,
    jobs.job_routes,
    files.engine_routes,
    files.blob_routes,
    rollouts.name_routes,
    rollouts.rollout_routes,
    jobs.fleet_routes,
    tokens.routes,
)
