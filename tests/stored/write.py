"""Adds this schema's sample databases: `python -m tests.stored.write`. Run it once for each released schema.

The models are real. An engine's bytes are a line of text, since nothing that NVIDIA's builder makes is committed.
"""

import json
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from sqlalchemy import update

from tests.db.ledger import NEW, OLD, Ledger
from tests.servers import Postgres
from trtfarm.client import Diagnostic, Failure, Farm, State
from trtfarm.core import ids
from trtfarm.db import versions
from trtfarm.db.jobs import leases
from trtfarm.db.schema.fleet import workers

FOLDER = Path(__file__).parent
MODEL = '<ir_version: 10, opset_import: ["": 18]> g (float[N,2] x) => (float[N,2] y) { y = %s(x) }'
OPTIONS = {"precision": "fp16", "min_shapes": "x:1x2", "opt_shapes": "x:2x2", "max_shapes": "x:4x2"}


def submit(farm, folder, name, op, **options):
    (path := folder / f"{name}.onnxtxt").write_text(MODEL % op)
    return farm.submit(path, **OPTIONS, **options).jobs[0]


def fill(farm, folder):
    def job(name, op, **options):
        return ids.parse("job", submit(farm, folder, name, op, **options).id)

    def build(job_id):
        lease = ledger.claim(job_id)
        ledger.do(leases.report, lease, f"The log of job {job_id}.\n")
        profile = {"min": [1, 2], "opt": [2, 2], "max": [4, 2]}
        x, y = ({"name": name, "type": "float32", "shape": [-1, 2]} for name in "xy")
        ledger.succeed(lease, inputs=[x | {"profiles": [profile]}], outputs=[y])

    ledger = Ledger(farm)
    ledger.worker(OLD), ledger.worker(NEW)
    build(job("ranker", "Relu"))
    build(job("ranker", "Tanh", label="commit=4f2a9c1", triton={"max_batch_size": 4}))
    rollout = farm.rebuild(NEW).rollout
    build(*ledger.upcoming())
    farm.promote(rollout)
    build(job("ranker", "Sigmoid", hold=True))
    problem = Diagnostic("unknown-op", "No importer knows this operator.", "Export it another way.", "Warp", "warp_0")
    unsupported = ledger.claim(job("détecteur", "Warp"))
    ledger.do(leases.fail, unsupported, Failure.MODEL, problem.message, [problem], state=State.UNSUPPORTED)
    ledger.do(leases.fail, ledger.claim(job("slow", "Exp")), Failure.TIMEOUT, "It ran out of time.")
    farm.cancel(ids.show("job", job("dropped", "Abs")))
    farm.retire("dropped")
    ledger.claim(job("running", "Neg"), seconds=0)
    job("queued", "Sin")
    farm.token_create("ci")
    farm.token_create("search", role="release", names=["rank*"])
    farm.protect("search/*")
    ledger.execute(update(workers).values(expires_at=0))


def answers(farm):
    """What the public API says of a sample."""
    status = farm.status()
    results = {
        "status": status,
        "report": farm.report(),
        "engines": farm.engines(),
        "history": farm.history("ranker"),
        "retired": farm.history("dropped"),
        "rollout": farm.rollout("rollout-1"),
        "tokens": farm.token_list(),
        "protected": farm.protect(),
        "events": farm.events(),
    }
    return {key: result.model_dump(mode="json") for key, result in results.items()} | {
        "logs": {job.id: farm.logs(job.id) for job in status.jobs},
        "attempts": {job.id: [one.model_dump(mode="json") for one in farm.attempts(job.id)] for job in status.jobs},
    }


def dump_sqlite(path):
    with closing(sqlite3.connect(path)) as connection:
        return list(connection.iterdump())


def dump_postgresql(server, url):
    text = subprocess.check_output([server.programs / "pg_dump", "--inserts", "--no-owner", url], text=True)
    return [line for line in text.splitlines() if line and not line.startswith(("--", "\\"))]


def main():
    target = FOLDER / versions.known()[-1]
    if target.exists():
        raise SystemExit(f"Schema {target.name} has its samples already, and a released sample is never rewritten.")
    target.mkdir()
    with (
        TemporaryDirectory() as name,
        Postgres() as server,
        patch("getpass.getuser", return_value="user"),
        patch("socket.gethostname", return_value="host"),
    ):
        folder, url = Path(name), server.new_database()
        for kind, location, dump in (
            ("sqlite", f"sqlite:///{folder}/farm.db", lambda: dump_sqlite(folder / "farm.db")),
            ("postgresql", url, lambda: dump_postgresql(server, url)),
        ):
            with Farm(home=folder, database_url=location) as farm:
                fill(farm, folder)
                lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in answers(farm).items()]
            (target / f"{kind}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
            (target / f"{kind}.sql").write_text("\n".join(dump()) + "\n")


if __name__ == "__main__":
    main()
