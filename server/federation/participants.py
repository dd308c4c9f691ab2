"""The sites of one study: who is still in it, and what has passed between them and the server."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TypeVar

from camdot.common.errors import StudyError
from camdot.common.progress import progress
from camdot.common.protocol.faults import Fault
from camdot.common.protocol.outcome import Stage
from camdot.common.protocol.records import Record
from camdot.server.federation.link import Link

R = TypeVar("R", bound=Record)


class Participants:
    """A source that fails is left out. The study fails with its target, or its last source."""

    def __init__(self, link: Link, target: str) -> None:
        self.target = target
        self.sources = [site for site in link.sites() if site != target]
        self.left_out: dict[str, Fault] = {}
        self.stages: list[Stage] = []
        self.traffic: dict[str, dict[str, int]] = {}
        self._link = link
        self._stage = ""
        if not self.sources:
            raise StudyError(f"there is no labelled source: {target!r} is the only site online")

    def ask(
        self,
        requests: Mapping[str, Record],
        reply_type: type[R],
        in_full: Callable[[str], Record] | None = None,
    ) -> dict[str, R]:
        """`in_full` gives the request again, for a site that has forgotten what it left out."""
        replies = self._link.ask(requests, reply_type)
        answers = dict(sorted(progress(replies, self._stage.capitalize(), len(requests))))
        if in_full and (forgetful := [s for s, a in answers.items() if a is Fault.FORGOTTEN]):
            answers.update(self._link.ask({site: in_full(site) for site in forgetful}, reply_type))
        self.leave_out({site: a for site, a in answers.items() if isinstance(a, Fault)})
        return {site: a for site, a in answers.items() if not isinstance(a, Fault)}

    def ask_sources(self, request: Record, reply_type: type[R]) -> dict[str, R]:
        return self.ask(dict.fromkeys(self.sources, request), reply_type)

    def ask_target(self, request: Record, reply_type: type[R]) -> R:
        return self.ask({self.target: request}, reply_type)[self.target]

    def leave_out(self, faults: Mapping[str, Fault]) -> None:
        if self.target in faults:
            raise StudyError(f"the target {self.target!r} dropped out: {faults[self.target]}")
        self.left_out.update({site: faults[site] for site in self.sources if site in faults})
        self.sources = [site for site in self.sources if site not in faults]
        if not self.sources:
            causes = "; ".join(f"site {site!r}: {fault}" for site, fault in self.left_out.items())
            raise StudyError(f"there is no labelled source to learn from ({causes})")

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        self._stage = name
        self._link.on_stage(name)
        started = time.perf_counter()
        sent, received = self._link.bytes_to.total(), self._link.bytes_from.copy()
        yield
        received = self._link.bytes_from - received
        for site, size in received.items():
            self.traffic.setdefault(site, {})[name] = size
        self.stages.append(
            Stage(
                name=name,
                seconds=time.perf_counter() - started,
                bytes_to_sites=self._link.bytes_to.total() - sent,
                bytes_from_sites=received.total(),
            )
        )
