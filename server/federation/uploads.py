"""Collecting the sites' rows or groups: a sample first, and the rest from those selected."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from camdot.common.models.label_score import SIGNIFICANT, LabelScore
from camdot.common.models.moments import Moments, measured_components
from camdot.common.models.rows import Labelled, share_out
from camdot.common.protocol.faults import Fault
from camdot.common.protocol.limits import MIN_GROUP, rows_per_shard
from camdot.common.protocol.messages import (
    EncodingAgreed,
    Measure,
    Measured,
    Shard,
    SignedStudy,
    SpaceAgreed,
    Upload,
)
from camdot.common.protocol.outcome import RankedSource
from camdot.common.seeds import random_stream
from camdot.server.federation.drawing import draw_rows
from camdot.server.federation.participants import Participants
from camdot.server.federation.private import PrivateSources

SOURCE_SAMPLE = 2_500
# Self-training gains nothing from more of the target than this.
TARGET_SAMPLE = 20_000
# Per source. A site that claims more is not believed, since the server must hold its rows.
MAX_SITE_BYTES = 4_000_000_000


class Uploads:
    def __init__(
        self, sites: Participants, signed: SignedStudy, space: SpaceAgreed, agreed: EncodingAgreed
    ) -> None:
        self._sites = sites
        self._signed = signed
        self._space = space
        self._n_classes = agreed.n_classes
        self._is_private = set(agreed.private).__contains__
        self._shards: dict[str, list[Shard]] = defaultdict(list)

    def collect_samples(self) -> None:
        wanted = dict.fromkeys(self._sites.sources, SOURCE_SAMPLE)
        self._collect({self._sites.target: TARGET_SAMPLE, **wanted})
        self._target = self._rows(self._sites.target, TARGET_SAMPLE)
        self._private = PrivateSources(
            self._measure(), self._target, self._signed.study.settings.seed
        )

    def collect_rest(self, sources: Iterable[str]) -> None:
        most = MAX_SITE_BYTES // (2 * self._space.n_components)
        self._collect(dict.fromkeys(sources, most))

    def n_rows(self, site: str) -> int:
        """The rows that it offers. Of groups that have not arrived, the sizes are estimated."""
        if self._is_private(site):
            return round(self._private.moments[site].sizes.sum())
        first, sizes = self._shards[site][0], self._joined(site, "sizes")
        return first.n_rows if sizes is None else round(first.n_rows * float(sizes.mean()))

    def label_scores(self) -> dict[str, LabelScore]:
        """Those that sources sent with their groups, and those that noisy moments imply."""
        firsts = {site: own[0] for site in self._sites.sources if (own := self._shards[site])}
        sent = {site: shard.label_score for site, shard in firsts.items() if shard.label_score}
        return sent | {site: self._private.label_score(site) for site in self._private.moments}

    def reliabilities(self) -> dict[str, float]:
        return {site: moments.reliability for site, moments in self._private.moments.items()}

    def unnamed_share(self, sites: Collection[str]) -> float:
        private = [own for site, own in self._private.moments.items() if site in sites]
        unnamed = sum(own.unnamed for own in private)
        if unnamed <= SIGNIFICANT * np.linalg.norm([own.count_noise for own in private]):
            return 0
        return unnamed / (unnamed + sum(map(self.n_rows, sites)))

    def target(self) -> np.ndarray:
        return self._target.rows

    def samples(self, most: int) -> dict[str, Labelled]:
        """Of all sources, for ranking them. Groups and moments give `most` rows."""
        return {
            site: (self._private.as_measured if self._is_private(site) else self._rows)(site, most)
            for site in self._sites.sources
        }

    def for_training(self, ranking: Sequence[RankedSource], most: int) -> dict[str, Labelled]:
        """Of the selected sources that are still in the study, best first."""
        sites = [s.site for s in ranking if s.selected and s.site in self._sites.sources]
        drawn = {}
        if private := list(filter(self._is_private, sites)):
            swapped = {source.site: source.swapped for source in ranking if source.swapped}
            drawn = self._private.denoised(private, swapped, most, alone=private == sites)
        sizes = [len(drawn[site].rows) if site in drawn else self.n_rows(site) for site in sites]
        weights = [source.weight for source in ranking if source.site in sites]
        counts = dict(zip(sites, share_out(sizes, most, weights), strict=True))
        return {
            site: drawn.get(site) or self._rows(site, max(counts[site], SOURCE_SAMPLE))
            for site in sites
        }

    def _measure(self) -> dict[str, Moments]:
        if self._space.frame is None:
            return {}
        request = Measure(signed=self._signed, space=self._space.space, frame=self._space.frame)
        asked = dict.fromkeys(filter(self._is_private, self._sites.sources), request)
        found = {site: reply.moments for site, reply in self._sites.ask(asked, Measured).items()}
        faults = {s: Fault.TOO_NOISY for s, own in found.items() if own.worth.sum() < MIN_GROUP}
        shape = self._n_classes, measured_components(self._space.n_components, self._n_classes)
        faults |= {s: Fault.MALFORMED for s, own in found.items() if own.sums.shape != shape}
        self._sites.leave_out(faults)
        return {site: own for site, own in found.items() if site not in faults}

    def _rows(self, site: str, most: int) -> Labelled:
        rows = np.concatenate([s.rows[:most] for s in self._shards[site]])[:most].astype(np.float32)
        classes, sizes = self._joined(site, "classes"), self._joined(site, "sizes")
        classes = np.zeros(len(rows), int) if classes is None else classes[:most].astype(int)
        if sizes is None:
            return Labelled(rows, classes)
        random = random_stream(self._signed.study.settings.seed, "draw", site)
        rows, groups = draw_rows(rows, sizes[:most], self._shards[site][0], most, random)
        return Labelled(rows, classes[groups], groups)

    def _joined(self, site: str, field: str) -> np.ndarray | None:
        parts = [getattr(shard, field) for shard in self._shards[site]]
        return None if parts[0] is None else np.concatenate(parts)

    def _collect(self, wanted: dict[str, int]) -> None:
        while requests := self._next_requests(wanted):
            shards = self._sites.ask(requests, Shard, lambda site: self._with_space(requests[site]))
            malformed = [s for s, shard in shards.items() if not self._fits(s, shard, requests[s])]
            self._sites.leave_out(dict.fromkeys(malformed, Fault.MALFORMED))
            for site in shards.keys() - malformed:
                self._shards[site].append(shards[site])

    def _next_requests(self, wanted: dict[str, int]) -> dict[str, Upload]:
        requests = {}
        by_stretch: dict[tuple[int, int], Upload] = {}
        for site, count in wanted.items():
            start = sum(len(shard.rows) for shard in self._shards[site])
            count = min(count, self._shards[site][0].n_rows) if start else count
            stop = min(count, start + rows_per_shard(self._space.n_components))
            if start < stop and site not in self._sites.left_out and not self._is_private(site):
                upload = Upload(signed=self._signed, space=None, start=start, stop=stop)
                if start or site == self._sites.target:
                    requests[site] = upload
                else:
                    requests[site] = by_stretch.setdefault((start, stop), self._with_space(upload))
        return requests

    def _with_space(self, upload: Upload) -> Upload:
        return upload.model_copy(update={"space": self._space.space})

    def _fits(self, site: str, shard: Shard, request: Upload) -> bool:
        expected = (min(request.stop, shard.n_rows) - request.start, self._space.n_components)
        first = (self._shards[site] or [shard])[0]
        is_alike = shard.n_rows == first.n_rows and (shard.sizes is None) == (first.sizes is None)
        if shard.rows.shape != expected or not is_alike:
            return False
        if site == self._sites.target:
            return shard.classes is None
        return shard.classes is not None and shard.classes.max() < self._n_classes
