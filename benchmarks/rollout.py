"""A farm holds 10,000 names, each with an engine, and a worker has offered a newer toolchain. Planning is the whole
`rebuild` call, which queues every job and lists every name. No model is built: the rows are written directly.
"""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import JSON, literal, select

from benchmarks.measure import Figure, timed
from tests.db.ledger import NEW, OLD, Ledger
from tests.servers import Postgres
from trtfarm.api.batches import SubmittedModel
from trtfarm.client import Farm
from trtfarm.core import digests
from trtfarm.db import blobs
from trtfarm.db.jobs import settle
from trtfarm.db.schema.engines import engines, verifications
from trtfarm.db.schema.jobs import jobs

NAMES = 10_000


def fill(farm: Farm, count: int) -> None:
    ledger = Ledger(farm)
    ledger.worker(OLD)
    ledger.worker(NEW)
    files = {digests.of_bytes(data): data for data in (b"model %d" % number for number in range(count))}
    blobs.put_small(ledger.database, files)
    first, *_ = ledger.batch(*(SubmittedModel(name=f"m{i}", files={"model.onnx": d}) for i, d in enumerate(files)))
    tensors = [{"name": "x", "type": "float32", "shape": [1, 3, 224, 224]}]
    ledger.build(first, inputs=tensors, outputs=tensors)
    # Every other key gets a copy of that engine's row.
    copied = [column for column in engines.c if column.name not in ("id", "build_key")]
    copies = select(jobs.c.build_key, *copied).join_from(jobs, engines, literal(True)).where(jobs.c.id != first)
    ledger.execute(engines.insert().from_select([engines.c.build_key, *copied], copies))
    checks = select(engines.c.id, literal("no"), literal({}, JSON)).where(engines.c.id > 1)
    ledger.execute(verifications.insert().from_select(["engine_id", "verified", "verification"], checks))
    ledger.do(settle.answer_from_store)


def run(rounds: int) -> Iterator[Figure]:
    with ExitStack() as stack:
        home = Path(stack.enter_context(TemporaryDirectory()))
        urls = {"SQLite": f"sqlite:///{home}/farm.db", "PostgreSQL": stack.enter_context(Postgres()).new_database()}
        for kind, url in urls.items():
            with Farm(home=home, database_url=url) as farm:
                fill(farm, NAMES)
                planning, showing = [], []
                for number in range(1, rounds + 1):
                    planning.append(timed(partial(farm.rebuild, NEW)))
                    showing.append(timed(partial(farm.rollout, f"rollout-{number}")))
                    assert len(farm.abort_rollout(f"rollout-{number}").models) == NAMES
            yield Figure(f"Planning 10,000 names on {kind}", planning, "s", 10)
            yield Figure(f"Showing them all on {kind}", showing, "s")
