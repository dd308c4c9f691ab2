"""Collecting the sites' reduced rows: a sample first, and the rest from those selected."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from camdot.common.protocol.faults import Fault
from camdot.common.protocol.limits import rows_per_shard
from camdot.common.protocol.messages import Shard, SignedStudy, SpaceAgreed, Upload
from camdot.server.federation.participants import Participants
from camdot.server.rows import Labelled

SOURCE_SAMPLE = 2_500
# Self-training gains nothing from more of the target than this.
TARGET_SAMPLE = 20_000
# Per source. A site that claims more is not believed, since the server must hold its rows.
MAX_SITE_BYTES = 4_000_000_000


class Uploads:
    def __init__(
        self, sites: Participants, signed: SignedStudy, space: SpaceAgreed, n_classes: int
    ) -> None:
        self._sites = sites
        self._signed = signed
        self._space = space
        self._n_classes = n_classes
        self._shards: dict[str, list[Shard]] = defaultdict(list)

    def collect_samples(self) -> None:
        wanted = dict.fromkeys(self._sites.sources, SOURCE_SAMPLE)
        self._collect({self._sites.target: TARGET_SAMPLE, **wanted})

    def collect_rest(self, sources: Iterable[str]) -> None:
        most = MAX_SITE_BYTES // (2 * self._space.n_components)
        self._collect({site: min(self.n_rows(site), most) for site in sources})

    def n_rows(self, site: str) -> int:
        return self._shards[site][0].n_rows

    def target(self) -> np.ndarray:
        return self._rows(self._sites.target)

    def sources(self) -> dict[str, Labelled]:
        """What has arrived from each source that is still in the study."""
        return {
            site: Labelled(self._rows(site), self._classes(site)) for site in self._sites.sources
        }

    def _classes(self, site: str) -> np.ndarray:
        parts = [shard.classes for shard in self._shards[site] if shard.classes is not None]
        return np.concatenate(parts, dtype=np.int64)

    def _rows(self, site: str) -> np.ndarray:
        return np.concatenate([shard.rows for shard in self._shards[site]], dtype=np.float32)

    def _collect(self, wanted: dict[str, int]) -> None:
        while requests := self._next_requests(wanted):
            shards = self._sites.ask(requests, Shard)
            malformed = [s for s, shard in shards.items() if not self._fits(s, shard, requests[s])]
            self._sites.leave_out(dict.fromkeys(malformed, Fault.MALFORMED))
            for site in shards.keys() - malformed:
                self._shards[site].append(shards[site])

    def _next_requests(self, wanted: dict[str, int]) -> dict[str, Upload]:
        requests = {}
        by_stretch: dict[tuple[int, int], Upload] = {}
        for site, count in wanted.items():
            start = sum(len(shard.rows) for shard in self._shards[site])
            count = min(count, self.n_rows(site)) if start else count
            stop = min(count, start + rows_per_shard(self._space.n_components))
            if start < stop and site not in self._sites.left_out:
                upload = Upload(
                    signed=self._signed, space=self._space.space, start=start, stop=stop
                )
                requests[site] = by_stretch.setdefault((start, stop), upload)
        return requests

    def _fits(self, site: str, shard: Shard, request: Upload) -> bool:
        expected = (min(request.stop, shard.n_rows) - request.start, self._space.n_components)
        if shard.rows.shape != expected or (request.start and shard.n_rows != self.n_rows(site)):
            return False
        if site == self._sites.target:
            return shard.classes is None
        return shard.classes is not None and shard.classes.max() < self._n_classes
