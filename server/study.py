"""One study, from the target's request to its model."""

from camdot.common.devices import resolve_device
from camdot.common.protocol import messages
from camdot.common.protocol.messages import SignedStudy
from camdot.common.protocol.outcome import Outcome
from camdot.common.protocol.picture import Picture
from camdot.common.threads import one_blas_thread
from camdot.server.delimitation.selection import checked_rows, delimit
from camdot.server.federation.link import Link
from camdot.server.federation.participants import Participants
from camdot.server.federation.uploads import Uploads
from camdot.server.learning.learner import TRAINING_ROWS
from camdot.server.learning.picture import draw_view
from camdot.server.learning.training import train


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
        ordinary = [site for site in sites.sources if site not in agreed.private]
        summarised = sites.ask(dict.fromkeys(ordinary, summarise), messages.Summarised)
        summaries = {site: reply.summary for site, reply in summarised.items()}

    with sites.stage("agree"):
        space = sites.ask_target(
            messages.AgreeSpace(
                signed=signed, encoding=agreed.encoding, notes=agreed.notes, summaries=summaries
            ),
            messages.SpaceAgreed,
        )
        sites.leave_out(space.refused)

    with sites.stage("upload"):
        uploads = Uploads(sites, signed, space, agreed)
        uploads.collect_samples()

    with sites.stage("delimit"):
        target = uploads.target()
        samples = uploads.samples(checked_rows(len(sites.sources)))
        delimitation = delimit(
            samples,
            uploads.label_scores(),
            target,
            agreed.n_classes,
            settings,
            uploads.reliabilities(),
        )

    with sites.stage("upload the rest"):
        uploads.collect_rest(delimitation.weights)

    with sites.stage("advise"):
        sound = [s.site for s in delimitation.ranking if s.selected and not s.swapped]
        advisers = [site for site in sound if site in agreed.advisers and site in sites.sources]
        advise = messages.Advise(signed=signed, encoding=agreed.encoding)
        advised = sites.ask(dict.fromkeys(advisers, advise), messages.Advised)

    with sites.stage("train"):
        sources = uploads.for_training(delimitation.ranking, TRAINING_ROWS)
        learnt, open_set = train(
            sources, delimitation, target, agreed.n_classes, agreed.is_table, settings, device
        )
        aligned = dict(zip(sources, learnt.aligned_sources, strict=True))
        picture = Picture(
            before=draw_view(sources, target),
            after=draw_view(aligned, learnt.classifier.align(target)),
        )

    outcome = Outcome(
        classifier=learnt.classifier,
        source_only=learnt.source_only,
        open_set=open_set,
        sources=tuple(
            source.model_copy(update={"rows": uploads.n_rows(source.site)})
            for source in delimitation.ranking
            if source.site in sites.sources
        ),
        any_source_fits=delimitation.any_usable and learnt.target_fits,
        has_offset=learnt.has_offset,
        class_shares=learnt.class_shares,
        purity=learnt.purity,
        unnamed_share=uploads.unnamed_share(sources),
        left_out=sites.left_out,
        choices=tuple(learnt.choices),
        estimate=learnt.estimate,
        stand_in_accuracy=learnt.stand_in_accuracy,
        picture=picture,
        device=str(device),
        stages=tuple(sites.stages),
        traffic=sites.traffic,
        receipts={site: tuple(receipts) for site, receipts in link.receipts.items()},
    )
    delivery = messages.Deliver(
        signed=signed,
        space=space.space,
        notes=agreed.notes,
        frame=space.frame,
        experts={site: reply.experts for site, reply in advised.items()},
        outcome=outcome,
    )
    sites.ask_target(delivery, messages.Done)
