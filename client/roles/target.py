"""The target's part in a study: it agrees the encoding and the space, and takes the model."""

from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path

from camdot.client.data.dataset import Dataset
from camdot.client.data.names import whole_names
from camdot.client.experts.fitting import Experts
from camdot.client.features.differences import find_differences
from camdot.client.features.encoding import Encoding
from camdot.client.features.frame import Frame, choose_frame
from camdot.client.features.matching import agree_schema, arranged_statistics, check_match
from camdot.client.features.pca import Summary
from camdot.client.features.profile import Profile
from camdot.client.features.ranges import find_ranges, usual_filled
from camdot.client.features.scaling import choose_scaling
from camdot.client.features.space import Space, component_count, merge_summaries
from camdot.client.privacy.release import Draft
from camdot.client.privacy.sealed import Notes, Offer, Terms
from camdot.client.results.finishing import Advice, finish
from camdot.client.results.search import wanted_class
from camdot.client.results.study_result import StudyResult
from camdot.client.roles.role import R, Role
from camdot.common.errors import CamdotError
from camdot.common.models.moments import Moments, measured_components
from camdot.common.protocol import messages
from camdot.common.protocol.faults import Fault, Refusal, fault_of
from camdot.common.protocol.limits import MAX_SHARD_BYTES
from camdot.common.settings import Wanted

_FEWEST_SUMMARY_COMPONENTS = 8
_NO_VARIANCE = 1e-9


@dataclass(frozen=True)
class Submission:
    """A study that this site has asked for."""

    study: messages.Study
    normal: Dataset | None
    wanted: Wanted | None
    # Where the results must lie before the server hears that the study is done.
    out: Path | None
    result: Future[StudyResult] = field(default_factory=Future)

    def conclude(self, result: StudyResult) -> None:
        if self.out:
            try:
                result.save(self.out)
            except (OSError, CamdotError) as error:
                detail = f"the results could not be saved in {self.out}: {error}"
                raise Refusal(Fault.UNSAVED, detail) from None
        self.result.set_result(result)


@dataclass(frozen=True)
class TargetRole(Role):
    # All of its rows, as they were read.
    dataset: Dataset
    submission: Submission
    on_error: Callable[[str, Exception], None]

    def answer(self, request: messages.StudyRequest) -> Draft:
        match request:
            case messages.AgreeEncoding():
                return self._agree_encoding(request)
            case messages.AgreeSpace():
                return self._agree_space(request)
            case messages.Upload():
                return self.upload(request)
            case messages.Deliver():
                self.submission.conclude(self._finish(request))
                return Draft(messages.Done)
        raise Refusal(Fault.UNTRUSTED, "the server asked the target for a source's part")

    def _agree_encoding(self, request: messages.AgreeEncoding) -> Draft:
        name, own = self.study.target, self.own.profile
        offers, refused = self._from_sources(
            request.profiles, Offer, lambda offer: check_match(offer.profile, own)
        )
        sources = {site: offer.profile for site, offer in offers.items()}
        schema = agree_schema(own, sources)
        if self.submission.wanted:
            wanted_class(self.submission.wanted, schema.classes)
        differences = find_differences(schema, name, profiles := {name: own, **sources})
        warnings = differences.warnings
        described = {site: profile for site, profile in profiles.items() if not profile.is_private}
        scaling = choose_scaling(
            [arranged_statistics(schema, p) for p in described.values()], schema
        )
        # Where no source describes itself, the target's own rows are the yardstick.
        usual = list(described.values())[1:] or [own]
        width = len(scaling.columns)
        # Half-precision components, and room for each summary's mean and variances.
        affordable = int(0.9 * MAX_SHARD_BYTES) // (2 * width * len(sources)) - 4
        components = min(component_count(width), max(affordable, _FEWEST_SUMMARY_COMPONENTS))
        limits = {site: offer.most_components for site, offer in offers.items()}
        limits[name] = self.own.most_components
        most, site = min((n, site) for site, n in limits.items())
        if most < component_count(width):
            warnings.append(
                f"the policy of site {site!r} limits the study to {most} components. All sites "
                "kept to that. If the result is poor, ask it to raise most_components"
            )
        forms = {name: self.own.form} | {site: offer.form for site, offer in offers.items()}
        encoding = Encoding(columns=schema, scaling=scaling, summary_components=components)
        return Draft(
            messages.EncodingAgreed,
            encoding=Terms(encoding=encoding, most_components=most),
            notes=Notes(
                warnings=tuple(warnings),
                refused={s: str(e) for s, e in refused.items()},
                forms=forms,
                named={site: _named(profile) for site, profile in profiles.items()},
                ranges=find_ranges(schema, described, differences.of_kind("unit"))
                if self.own.is_table
                else None,
                filled=usual_filled(schema, usual) if self.own.is_table else 1,
                lost=differences.at_target(name, len(sources), "lost"),
                mismatched=differences.at_target(name, len(sources), "unit", "coding"),
            ),
            n_classes=len(schema.classes),
            is_table=self.own.is_table,
            advisers=tuple(
                site
                for site, offer in offers.items()
                if offer.sends_experts and (self.own.is_table or site in described)
            ),
            private=tuple(site for site in offers if site not in described),
            refused={site: fault_of(error) for site, error in refused.items()},
        )

    def _agree_space(self, request: messages.AgreeSpace) -> Draft:
        terms = self.from_target(request.encoding, Terms)
        encoding, own = terms.encoding, self.own.summary(terms.encoding)

        def check(summary: Summary) -> None:
            if summary.mean.shape != own.mean.shape:
                raise Refusal(Fault.MALFORMED, "its summary does not have the agreed columns")

        forms = self.from_target(request.notes, Notes).forms
        has_private = any(form.budget for form in forms.values())
        summaries, refused = self._from_sources(request.summaries, Summary, check, has_private)
        if own.variances.sum() < _NO_VARIANCE:
            rows = encoding.encode(self.dataset)
            if not (rows.max(axis=0) - rows.min(axis=0)).max():
                raise Refusal(
                    Fault.UNREADABLE,
                    "its rows are all alike, or empty, in the columns that it shares with the "
                    "sources, so nothing tells them apart",
                )
        space = merge_summaries(encoding, [own, *summaries.values()])
        count = min(terms.most_components, space.basis.shape[1])
        if not summaries:
            count = measured_components(count, len(encoding.columns.classes))
        space = space.model_copy(update={"basis": space.basis[:, :count]})
        most = terms.most_components if self.own.is_table else count
        return Draft(
            messages.SpaceAgreed,
            space=space,
            n_components=count,
            frame=choose_frame(space, own, self.own.profile, most) if has_private else None,
            refused={site: fault_of(error) for site, error in refused.items()},
        )

    def _finish(self, request: messages.Deliver) -> StudyResult:
        space = self.from_target(request.space, Space)
        notes = self.from_target(request.notes, Notes)
        frame = self.from_target(request.frame, Frame) if request.frame else None
        experts, moments, warnings = {}, {}, list(notes.warnings)
        for site in (source.site for source in request.outcome.sources if source.selected):
            if (blob := request.experts.get(site)) is not None:
                try:
                    if frame and site in notes.forms and notes.forms[site].budget:
                        noisy = self.keyring.unseal(blob, Moments, self.study, site)
                        moments[site] = frame.checked(noisy, space)
                    else:
                        own = self.keyring.unseal(blob, Experts, self.study, site)
                        own.check_against(space.encoding)
                        experts[site] = own
                except CamdotError as error:
                    warnings.append(
                        f"site {site!r}: its experts were left out of the vote, as {error}. "
                        "Ask it to check its installation"
                    )
        notes = notes.model_copy(update={"warnings": warnings})
        asked = self.study, self.submission.normal, self.submission.wanted
        return finish(
            *asked, self.dataset, space, notes, request.outcome, Advice(experts, moments, frame)
        )

    def _from_sources(
        self,
        blobs: Mapping[str, bytes],
        record_type: type[R],
        check: Callable[[R], None],
        has_others: bool = False,
    ) -> tuple[dict[str, R], dict[str, CamdotError]]:
        records, refused = {}, {}
        for name in sorted(blobs):
            try:
                record = self.keyring.unseal(blobs[name], record_type, self.study, name)
                check(record)
                records[name] = record
            except CamdotError as error:
                self.on_error(name, error)
                refused[name] = error
        if not (records or has_others):
            causes = "; ".join(f"site {name!r}: {error}" for name, error in refused.items())
            raise Refusal(Fault.MISMATCH, f"no source can be used: {causes}")
        return records, refused


def _named(profile: Profile) -> tuple[int, int, int]:
    values = sum(map(len, (*profile.categories.values(), *profile.codes.values())))
    return len({*whole_names(profile.names), *profile.categories}), values, len(profile.classes)
