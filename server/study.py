"""One study, from the target's request to its model."""

from camdot.common import messages
from camdot.common.devices import resolve_device
from camdot.common.messages import SignedStudy
from camdot.common.outcome import Outcome
from camdot.common.picture import Picture
from camdot.common.threads import one_blas_thread
from camdot.server.delimitation import delimit
from camdot.server.link import Link
from camdot.server.participants import Participants
from camdot.server.picture import draw_view
from camdot.server.training import train
from camdot.server.uploads import Uploads


@one_blas_thread()
def run_study(link: Link, signed: SignedStudy) -> None:
    settings = signed.study.settings
    device = resolve_device(settings.device)
    sites = Participants(link, signed.study.target)

    with sites.stage("describe"):
        described = sites.ask_sources(messages.Describe(signed=signed), messages.Described)
        profiles = {site: reply.profile for site, reply in described.items()}
        agreed = sites.ask_target(
            messages.AgreeEncoding(signed=signed, profiles=profiles), messages.EncodingAgreed
        )
        sites.leave_out(agreed.refused)

    with sites.stage("reduce"):
        summarise = messages.Summarise(signed=signed, encoding=agreed.encoding)
        summarised = sites.ask_sources(summarise, messages.Summarised)
        summaries = {site: reply.summary for site, reply in summarised.items()}

    with sites.stage("agree"):
        space = sites.ask_target(
            messages.AgreeSpace(signed=signed, encoding=agreed.encoding, summaries=summaries),
            messages.SpaceAgreed,
        )
        sites.leave_out(space.refused)

    with sites.stage("upload"):
        uploads = Uploads(sites, signed, space, agreed.n_classes)
        uploads.collect_samples()

    with sites.stage("delimit"):
        target = uploads.target()
        delimitation = delimit(uploads.sources(), target, agreed.n_classes, settings)

    with sites.stage("upload the rest"):
        uploads.collect_rest(delimitation.weights)

    with sites.stage("train"):
        sources = uploads.sources()
        trained = train(sources, delimitation, target, agreed.n_classes, settings, device)
        selected = {site: sources[site] for site in trained.aligned_sources}
        picture = Picture(
            before=draw_view(selected, target),
            after=draw_view(trained.aligned_sources, trained.classifier.align(target)),
        )

    outcome = Outcome(
        classifier=trained.classifier,
        source_only=trained.source_only,
        open_set=trained.open_set,
        sources=tuple(
            verdict.model_copy(update={"rows": uploads.n_rows(verdict.site)})
            for verdict in delimitation.verdicts
            if verdict.site in sources
        ),
        any_source_fits=trained.any_source_fits,
        left_out=sites.left_out,
        choices=trained.choices,
        estimate=trained.estimate,
        picture=picture,
        device=str(device),
        stages=tuple(sites.stages),
        traffic=sites.traffic,
    )
    delivery = messages.Deliver(
        signed=signed, space=space.space, notes=agreed.notes, outcome=outcome
    )
    sites.ask_target(delivery, messages.Done)
