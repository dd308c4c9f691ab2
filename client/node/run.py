"""Starting a real site from its kit."""

import logging
import threading
import time
from pathlib import Path

from camdot.client.node.data import SiteData
from camdot.client.node.resident import ResidentSite
from camdot.client.node.worker import Worker
from camdot.client.roles.app import build_client_app
from camdot.common.deployment.kit import Status, expiry_warning

_DAY_SECONDS = 86_400
_log = logging.getLogger(__name__)


def serve(kit: Path, data: SiteData) -> None:
    site = ResidentSite(kit, data)
    policy = site.release.policy
    for stranger in set(policy.targets or ()) - site.release.keyring.roster.keys():
        _log.warning("The policy names the target %r, which is not on the roster.", stranger)
    if "target" in policy.roles:
        data.get()
    if "source" in policy.roles and site.source_data.get().labels is None:
        _log.warning("No labels were found, so this site can only be a target. See --label.")
    if policy.is_private:
        _log.info("%s", site.release.ledger.budget(policy).in_words())
    worker = Worker(
        build_client_app(lambda _: site),
        site.identity,
        site.consortium.latest,
        on_problem=lambda problem: site.report(Status(problem=problem)),
    )
    threading.Thread(target=_watch_expiry, args=(worker,), daemon=True).start()
    try:
        worker.run()
    finally:
        worker.leave()


def _watch_expiry(worker: Worker) -> None:
    while True:
        expires = worker.connection.expires
        if expires and (warning := expiry_warning(expires)):
            _log.warning("%s", warning)
        time.sleep(_DAY_SECONDS if expires else 1)
