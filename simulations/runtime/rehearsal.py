"""A dry run: a real study between a site and a partner that holds a copy of the same rows."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from camdot.client.data.dataset import Dataset
from camdot.client.features.space import component_count
from camdot.client.privacy.contribution import contribute
from camdot.client.privacy.dry_run import account_for
from camdot.client.privacy.keyring import generate_keyrings
from camdot.client.privacy.ledger import Budget
from camdot.client.privacy.policy import Policy
from camdot.client.privacy.release import Departure
from camdot.client.roles.site import Site
from camdot.common.errors import CamdotError, DataError, StudyError
from camdot.common.protocol.faults import Fault, Refusal, fault_of
from camdot.common.protocol.limits import MIN_GROUP
from camdot.common.settings import StudySettings
from camdot.simulations.runtime.grid import run_in_process

# No real site can have these names.
_PARTNER, _OTHER = "a partner", "another partner"


def is_source(dataset: Dataset, policy: Policy) -> bool:
    return dataset.labels is not None and "source" in policy.roles and policy.targets != ()


def rehearse(name: str, dataset: Dataset, policy: Policy, out: Path | None) -> str:
    as_source = is_source(dataset, policy)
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


def rehearse_privately(
    name: str, dataset: Dataset, by_cells: Dataset, policy: Policy, budget: Budget, out: Path | None
) -> str:
    """`by_cells` is `dataset` as a private source reads it. The site's ledger is not touched."""
    from camdot.client.privacy.private_dry_run import account_for_noisy

    keyrings, departures = generate_keyrings([name, _PARTNER]), list[Departure]()
    serving_all, copy = policy.model_copy(update={"targets": None}), _partner_data(dataset)
    own = Site(keyrings[name], lambda: by_cells, _stop, serving_all, departures.append)
    partner = Site(keyrings[_PARTNER], lambda: copy, _stop_unless_one_class, Policy(means_of=1))
    # What is too noisy to train on has left all the same.
    with suppress(StudyError, Refusal):
        run_in_process([own, partner], partner.submit(StudySettings()))
    return account_for_noisy(departures, budget, out)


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


def _stop_unless_one_class(site: str, error: Exception) -> None:
    if fault_of(error) is not Fault.ONE_CLASS:
        _stop(site, error)
