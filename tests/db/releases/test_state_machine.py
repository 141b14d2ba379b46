"""Whatever happens, and in whatever order, each name serves what a plain model of the rules says.

For a long run: `python -m tests.db.releases.test_state_machine DATABASE_URL STEPS SEED`. It empties that database.
"""

import sys
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import count
from tempfile import TemporaryDirectory

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from sqlalchemy import event, select

from tests.db.ledger import NEW, OLD, Ledger
from tests.db.releases.serving_model import Key, Model
from trtfarm.client import Blocked, Conflict, Failure, Farm, NoEngine, NotFound
from trtfarm.core import digests, ids
from trtfarm.db import blobs, schema
from trtfarm.db.jobs import leases
from trtfarm.db.releases import accepting, by_hand, granting, line
from trtfarm.db.schema.engines import engines
from trtfarm.db.schema.jobs import jobs
from trtfarm.db.schema.recipes import recipes

ARCHS = ("sm86", "sm89")
NAMES = st.sampled_from("aab")
CONTENTS = st.sampled_from(("one", "two", "three"))
PICK = st.integers(0, 11)
SOMETIMES = st.sampled_from((False, False, True))
STEPS, EXAMPLES = 40, 8
JOBS = select(jobs, recipes.c.revision, recipes.c.stands_in_for, engines.c.digest).select_from(
    jobs.join(recipes).outerjoin(engines)
)


class Machine(RuleBasedStateMachine):
    def __init__(self, farm, taken):
        super().__init__()
        self.farm, self.ledger, self.taken = farm, Ledger(farm), taken
        with self.ledger.database.write() as conn:
            for table in reversed(schema.whole().sorted_tables):
                conn.execute(table.delete())
        self.ledger.worker(OLD, ARCHS), self.ledger.worker(NEW, ARCHS)
        self.model, self.open, self.jobs, self.plans = Model(OLD), None, {}, count()

    def observe(self):
        """Tell the model of the jobs that have succeeded."""
        with self.ledger.database.read() as conn:
            before, self.jobs = self.jobs, {job.id: job for job in conn.execute(JOBS.order_by(jobs.c.id))}
        new = [job for job in self.jobs.values() if job.digest and not (job.id in before and before[job.id].digest)]
        for job in sorted(new, key=lambda job: (job.cached and job.id not in before, job.id)):
            key, rollout = Key(job.name, job.revision, job.toolchain, job.gpu_arch), f"rollout-{job.rollout_id}"
            if job.rollout_id is None:
                self.model.built(job.batch_id, job.id, key, job.digest)
                continue
            self.model.rebuilt(rollout, key, job.digest)
            if rollout in dict(self.model.promoted) and job.id in self.items(self.farm.rollout(rollout)):
                self.model.accept(rollout, key, job.digest, job.stands_in_for)
        for batch in sorted({job.batch_id for job in new if job.rollout_id is None}):
            self.model.conclude(batch)

    def items(self, rollout):
        return {ids.parse("job", change.job): change for model in rollout.models for change in model.changes}

    def pick(self, index, keep):
        found = [job for job in self.jobs.values() if keep(job)]
        return found[-1 - index % len(found)] if found else None

    @initialize()
    def start(self):
        self.submit("a", "one", ARCHS[:1], False, False, False)
        self.build_all()

    @rule(
        name=NAMES,
        content=CONTENTS,
        archs=st.sampled_from((ARCHS[:1], ARCHS[:1], ARCHS)),
        hold=SOMETIMES,
        force=SOMETIMES,
        verify=SOMETIMES,
    )
    def submit(self, name, content, archs, hold, force, verify):
        options = {"verify": True} if verify else {}
        added = self.ledger.batch(
            self.ledger.model(name, content, gpu_archs=archs, hold=hold, force=force, options=options)
        )
        (job,) = self.ledger.execute(JOBS.where(jobs.c.id == added[0]))
        self.model.submit(job.batch_id, name, job.revision, added, hold)
        self.observe()

    @rule(index=PICK, fails=SOMETIMES)
    def build(self, index, fails):
        job = self.pick(index, lambda job: job.state == "queued" and not job.withheld)
        if job and (lease := self.ledger.claim(job.id)):
            if fails:
                self.ledger.do(leases.fail, lease, Failure.MODEL, "it broke")
            else:
                self.ledger.succeed(lease, f"plan {next(self.plans)}", "cpu" if job.options.get("verify") else "no")
        self.observe()

    @rule()
    def build_all(self):
        for _ in range(4):
            self.build(0, False)

    @rule(index=PICK, retry=st.booleans())
    def cancel_or_retry(self, index, retry):
        if job := self.pick(index, lambda job: not job.digest and job.rollout_id is None):
            (self.farm.retry if retry else self.farm.cancel)(ids.show("job", job.id))
            self.observe()

    @rule(name=NAMES, index=PICK)
    def release(self, name, index):
        with suppress(NotFound):
            revisions = [one.revision for one in self.farm.history(name).revisions if not one.stands_in_for]
            revision = revisions[index % len(revisions)]
            try:
                self.farm.release(name, revision)
            except NoEngine:
                assert not self.model.can_release(name, revision)
                return
            assert self.model.can_release(name, revision)
            unbuilt = (job for job in self.jobs.values() if not job.digest and job.rollout_id is None)
            self.model.release(
                name, revision, sorted({j.batch_id for j in unbuilt if (j.name, j.revision) == (name, revision)})
            )
            self.observe()

    @rule(name=NAMES, undo=st.booleans())
    def retire(self, name, undo):
        with suppress(NotFound):
            self.farm.retire(name, undo=undo)
        self.observe()

    @precondition(lambda self: not self.open)
    @rule()
    def rebuild(self):
        self.open = self.farm.rebuild(NEW if self.model.current == OLD else OLD).rollout
        self.observe()

    @precondition(lambda self: self.open)
    @rule(name=NAMES, content=st.sampled_from(("mended", "one")), builds=st.booleans())
    def repair(self, name, content, builds):
        with suppress(NotFound, Conflict):
            self.ledger.repair(self.open, self.ledger.model(name, content))
        self.observe()
        if builds:
            self.build_all()

    @precondition(lambda self: self.open)
    @rule(force=st.booleans())
    def promote(self, force):
        try:
            done = self.farm.promote(self.open, force=force)
        except Blocked:
            assert not force
            return
        finally:
            self.observe()
        items, revisions = self.items(done), {}
        for job in map(self.jobs.get, items):
            revisions.setdefault((job.name, job.stands_in_for or job.revision), []).append(items[job.id])
        whole = {key: changes for key, changes in revisions.items() if all(change.after for change in changes)}
        self.model.promote(self.open, done.to, [key for key, some in whole.items() if not all(c.before for c in some)])
        for job in map(self.jobs.get, items):
            if job.digest:
                key = Key(job.name, job.revision, job.toolchain, job.gpu_arch)
                self.model.accept(self.open, key, job.digest, job.stands_in_for)
        self.open = None

    @precondition(lambda self: self.open)
    @rule()
    def abort(self):
        self.farm.abort_rollout(self.open)
        self.open = None
        self.observe()

    @rule(
        repairs=st.booleans(),
        ending=st.sampled_from(("promote", "promote and release", "abort", "abort and roll back")),
    )
    def whole_rollout(self, repairs, ending):
        """Single steps seldom get so far."""
        if not self.open:
            self.rebuild()
        self.build_all()
        if repairs:
            self.repair("a", "mended", builds=True)
        self.promote(force=True) if "promote" in ending else self.abort()
        if ending == "promote and release":
            self.serves_what_the_model_says_and_reading_writes_nothing()
            self.release("a", 0)
        if ending == "abort and roll back" and self.model.promoted:
            self.rollback()

    @rule(content=CONTENTS, index=PICK, early=st.booleans())
    def back_out_during_a_build(self, content, index, early):
        self.submit("a", content, ARCHS[:1], False, False, False)
        self.release("a", index)
        self.build_all() if early else self.whole_rollout(False, "promote")

    @precondition(lambda self: self.model.promoted)
    @rule()
    def rollback(self):
        try:
            self.farm.rollback(self.model.promoted[-1][0])
        except Conflict as refusal:
            assert "gc has removed" in str(refusal)  # noqa: PT017
            return
        self.model.rollback()
        self.observe()

    @rule()
    def gc(self):
        before = set(self.ledger.execute(select(engines.c.digest)))
        planned = self.farm.gc(retention=0, dry_run=True)
        assert self.farm.gc(retention=0) == planned.model_copy(update={"dry_run": False})
        self.model.collected |= {digest for (digest,) in before - set(self.ledger.execute(select(engines.c.digest)))}
        self.observe()

    @invariant()
    def serves_what_the_model_says_and_reading_writes_nothing(self):
        step, database, statements = next(self.taken), self.ledger.database, []

        def note(_conn, _cursor, statement, *_):
            statements.append(statement.split()[0])

        event.listen(database.engine, "before_cursor_execute", note)
        try:
            served = {(one.name, one.gpu_arch): one.digest for one in self.farm.engines().engines if one.current}
            assert served == self.model.serves()
            for digest in set(served.values()):
                assert digests.of_bytes(b"".join(blobs.read(database, digest))) == digest
            # The other ways to ask take turns.
            ways = [self.farm.events, partial(self.farm.rollouts, limit=1), partial(self.check_history, "a")]
            ways += [partial(self.check_fetch, served), partial(self.farm.rollout, self.open) if self.open else dict]
            ways[step % len(ways)]()
        finally:
            event.remove(database.engine, "before_cursor_execute", note)
        assert set(statements) <= {"BEGIN", "SELECT"}

    def check_history(self, name):
        assert self.farm.history(name).served_revision == self.model.released.get(name)

    def check_fetch(self, served):
        assert {(name, arch): self.ledger.served(name, gpu_arch=arch) for name, arch in served} == served


def run(farm, examples, seeded=0):
    """Gives the number of steps that it took."""
    taken = count()
    chosen = settings(
        max_examples=examples,
        stateful_step_count=STEPS,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        derandomize=False,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(seeded)(lambda: Machine(farm, taken)), settings=chosen)
    return next(taken)


def test_each_name_serves_what_the_model_says(farm):
    assert run(farm, EXAMPLES) > 150


def bind_repairs_at_once(conn, job_ids):
    accepting.bind(conn, accepting.rows(conn, jobs.c.id.in_(job_ids)))


def keep_repairs(releaser, request, new, outcome=line.Releaser.outcome):
    return outcome(releaser, replace(request, by_hand=False), new)


@pytest.mark.long("faults")
@pytest.mark.parametrize(
    "fault",
    [
        (accepting, "bind_late", bind_repairs_at_once),
        (line.Releaser, "outcome", keep_repairs),
        (by_hand, "_start_line_anew", lambda *_: None),
        (granting, "_binding", lambda _, job, **__: [replace(job, action="bind")]),
    ],
    ids=["a rejected repair is served", "a release keeps a repair", "a release is undone", "a held build is served"],
)
def test_it_notices_each_fault(fault, monkeypatch, tmp_path):
    monkeypatch.setattr(*fault)
    with Farm(home=tmp_path) as farm, pytest.raises(AssertionError):
        run(farm, EXAMPLES)


if __name__ == "__main__":
    url, wanted, seeds, steps = sys.argv[1], int(sys.argv[2]), count(int(sys.argv[3])), 0
    with TemporaryDirectory() as home, Farm(database_url=url, home=home) as opened:
        while steps < wanted:
            steps += run(opened, 50, next(seeds))
            print(f"{steps:,} steps", flush=True)
