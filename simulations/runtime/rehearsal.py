"""A dry run: a real study between a site and a partner that holds a copy of the same rows."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from camdot.client.data.dataset import Dataset
from camdot.client.features.space import component_count
from camdot.client.privacy.contribution import contribute
from camdot.client.privacy.dry_run import account_for
from camdot.client.privacy.keyring import generate_keyrings
from camdot.client.privacy.policy import Policy
from camdot.client.privacy.release import Departure
from camdot.client.roles.site import Site
from camdot.common.errors import CamdotError, DataError
from camdot.common.protocol.limits import MIN_GROUP
from camdot.common.settings import StudySettings
from camdot.simulations.runtime.grid import run_in_process

# No real site can have these names.
_PARTNER, _OTHER = "a partner", "another partner"


def rehearse(name: str, dataset: Dataset, policy: Policy, out: Path | None) -> str:
    as_source = dataset.labels is not None and "source" in policy.roles and policy.targets != ()
    if not as_source and "target" not in policy.roles:
        return "Nothing would leave: with this policy and data, the site can take no role."
    offered = contribute(dataset, policy, as_source=as_source)
    keyrings, departures = generate_keyrings([name, _PARTNER, _OTHER]), list[Departure]()
    serving_all, copy = policy.model_copy(update={"targets": None}), _partner_data(offered.dataset)
    own = Site(keyrings[name], lambda: dataset, _stop, serving_all, departures.append)
    partner = Site(keyrings[_PARTNER], lambda: copy, _stop, Policy(means_of=1, experts=False))
    sites = [own, partner]
    # A source of one class can take part only beside another.
    if as_source and len(offered.profile.classes) < 2:
        sites.append(Site(keyrings[_OTHER], lambda: copy, _stop, partner.release.policy))
    submission = (partner if as_source else own).submit(StudySettings())
    space = run_in_process(sites, submission).model.space
    return account_for(departures, space, offered, dataset.n_rows, out)


def _partner_data(dataset: Dataset) -> Dataset:
    """A small site's summary has few components. Real partners add more, as these copies do."""
    enough = MIN_GROUP * component_count(dataset.numbers.shape[1])
    rows = np.resize(np.arange(dataset.n_rows), max(dataset.n_rows, enough))
    blanks = np.full(len(rows) - dataset.n_rows, "", object)
    return replace(
        dataset,
        numbers=dataset.numbers[rows] if len(blanks) else dataset.numbers,
        # Copies would make rare values common.
        categories={name: np.append(texts, blanks) for name, texts in dataset.categories.items()},
        labels=np.resize(np.array(["0", "1"], object), len(rows)),
        ids=None,
    )


def _stop(site: str, error: Exception) -> None:
    if isinstance(error, CamdotError):
        raise DataError(str(error)) from error
    raise error
