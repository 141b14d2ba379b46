"""What names ought to serve, in plain dictionaries. It is told what was asked and what was built, and never asks."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple


class Key(NamedTuple):
    name: str
    revision: int
    toolchain: str
    arch: str


class Bound(NamedTuple):
    digest: str | None
    rollout: str | None = None


@dataclass
class Submission:
    name: str
    revision: int
    unbuilt: set[str]
    waiting: dict[Key, str] = field(default_factory=dict)  # Engines that would replace what is being served.


class Model:
    def __init__(self, toolchain):
        self.current = toolchain
        self.released = {}
        self.own, self.repairs = defaultdict(list), defaultdict(list)  # Each key's bindings, the newest last.
        self.submissions = {}  # By batch.
        self.line = []  # The batches that have asked to be served, in the order of asking.
        self.promoted = []  # Each as (rollout, the toolchain that it left).
        self.by_hand = defaultdict(set)  # For each promotion, the names that were released by hand after it.
        self.held_builds = defaultdict(list)
        self.collected = set()  # The engines that `gc` has removed.

    def serves(self):
        found = {}
        for bindings in (self.own, self.repairs):
            for key, (*_, last) in ((key, stack) for key, stack in bindings.items() if stack):
                if last.digest and (key.revision, key.toolchain) == (self.released.get(key.name), self.current):
                    found[key.name, key.arch] = last.digest
        return found

    def submit(self, batch, name, revision, jobs, hold):
        self.submissions[batch] = Submission(name, revision, set(jobs))
        if not hold:
            self.line.append(batch)

    def built(self, batch, job, key, digest):
        submission = self.submissions[batch]
        submission.unbuilt.remove(job)
        if self.own[key] and self.own[key][-1].digest == digest:
            return
        if self.released.get(key.name) != key.revision or (not self.own[key] and batch in self.line):
            self._bind(key, Bound(digest))
        else:
            submission.waiting[key] = digest
            self.held_builds[key].append(digest)

    def conclude(self, batch):
        submission = self.submissions[batch]
        if batch in self.line and not submission.unbuilt:
            for key, digest in list(submission.waiting.items()):
                self._bind(key, Bound(digest))
            self._serve(batch)
            self.line.remove(batch)

    def can_release(self, name, revision):
        sources = [self.own, self.held_builds] if self.released.get(name) == revision else [self.own]
        return any(key[:3] == (name, revision, self.current) and has for one in sources for key, has in one.items())

    def release(self, name, revision, unfinished):
        """`unfinished` are the batches that have yet to build that revision."""
        if self.released.get(name) == revision:
            for key, digests in list(self.held_builds.items()):
                if key[:2] == (name, revision) and digests:
                    self._bind(key, Bound(digests[-1]))
        for key, stack in self.repairs.items():
            if key[:2] == (name, revision) and stack and stack[-1].digest:
                stack.append(Bound(None))
        self.released[name] = revision
        self.line = [batch for batch in self.line if self.submissions[batch].name != name] + unfinished
        for names in self.by_hand.values():
            names.add(name)

    def rebuilt(self, rollout, key, digest):
        if not self.own[key]:
            self._bind(key, Bound(digest, rollout))

    def accept(self, rollout, key, digest, stands_in_for):
        if key.name in self.by_hand[rollout]:
            return
        if self.own[key][-1].digest != digest:
            self._bind(key, Bound(digest, rollout))
        stack = self.repairs[key._replace(revision=stands_in_for)]
        if stands_in_for and not (stack and stack[-1].digest == digest):
            stack.append(Bound(digest, rollout))

    def promote(self, rollout, toolchain, newcomers):
        """`newcomers` are the revisions that it has built whole, and that the old toolchain had not."""
        self.promoted.append((rollout, self.current))
        self.by_hand[rollout] = set()
        self.current = toolchain
        last = {(self.submissions[batch].name, self.submissions[batch].revision): batch for batch in self.line}
        for batch in [batch for batch in self.line if batch in {last.get(one) for one in newcomers}]:
            self._serve(batch)

    def rollback(self):
        rollout, self.current = self.promoted.pop()
        since = list(self.by_hand)[list(self.by_hand).index(rollout) :]
        for bindings in (self.own, self.repairs):
            for key, stack in bindings.items():
                if key.toolchain == self.current and stack and stack[-1].rollout in since:
                    earlier = [bound for bound in stack if bound.rollout not in since]
                    if bindings is self.repairs:
                        stack[:] = earlier
                    # `gc` keeps nothing for a later promotion that has been rolled back already.
                    elif (
                        earlier
                        and earlier[-1].digest != stack[-1].digest
                        and (stack[-1].rollout == rollout or earlier[-1].digest not in self.collected)
                    ):
                        self._bind(key, earlier[-1]._replace(rollout=rollout))

    def _serve(self, batch):
        """Whoever asked earlier for another revision has lost."""
        won, place = self.submissions[batch], self.line.index(batch)
        self.released[won.name] = won.revision
        earlier = {other: self.submissions[other] for other in self.line[:place]}
        lost = {other for other, asked in earlier.items() if asked.name == won.name and asked.revision != won.revision}
        self.line = [other for other in self.line if other not in lost]

    def _bind(self, key, bound):
        self.own[key].append(bound)
        self.held_builds.pop(key, None)
        for submission in self.submissions.values():
            submission.waiting.pop(key, None)
