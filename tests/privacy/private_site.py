"""A private source, asked directly by a target that chooses whatever space it likes."""

import numpy as np

from camdot.client.data.reading import read
from camdot.client.features.encoding import Encoding
from camdot.client.features.frame import choose_frame
from camdot.client.features.matching import agree_schema, arranged_statistics
from camdot.client.features.scaling import choose_scaling
from camdot.client.features.space import merge_summaries
from camdot.client.privacy.contribution import contribute
from camdot.client.privacy.keyring import generate_keyrings
from camdot.client.privacy.noise import Noise
from camdot.client.privacy.policy import Policy
from camdot.client.roles.site import Site
from camdot.common.protocol import messages
from camdot.common.settings import StudySettings

KEYS = generate_keyrings("ST")


def space_for(data, classes=("ill", "well")):
    own = contribute(read(data), Policy(), as_source=False)
    schema = agree_schema(own.profile, {"S": own.profile.model_copy(update={"classes": classes})})
    scaling = choose_scaling([arranged_statistics(schema, own.profile)], schema)
    encoding = Encoding(columns=schema, scaling=scaling, summary_components=48)
    space = merge_summaries(encoding, [summary := own.summary(encoding)])
    return space, choose_frame(space, summary, own.profile, 160)


def requests(space, frame, number=0):
    study = messages.Study(id=f"{number:032x}", target="T", settings=StudySettings())
    signed = KEYS["T"].sign(study)
    sealed = {"space": KEYS["T"].seal(space, study), "frame": KEYS["T"].seal(frame, study)}
    return [
        messages.Describe(signed=signed),
        messages.Measure(signed=signed, **sealed),
        messages.Advise(signed=signed, encoding=b""),
    ]


def source(data, departures=None, ledger=None, **rules):
    dataset, heard = read(data, cell_by_cell=True), [] if departures is None else departures
    policy = Policy(**{"epsilon": 1} | rules)
    return Site(KEYS["S"], lambda: dataset, lambda *_: None, policy, heard.append, ledger)


def seed_noise(monkeypatch, seed, factor=1):
    """OpenDP takes no seed, so NumPy stands in for its samplers, at the same scales."""
    random = np.random.default_rng(seed)

    def add(self, part, values, sensitivity):
        return values + np.rint(
            random.normal(0, factor * self.scale(part) * sensitivity, values.shape)
        )

    def common(self, counts):
        noisy = {n: c + round(_named(seed, n) * self.scale("names")) for n, c in counts.items()}
        return {name: noisy[name] for name in sorted(noisy) if noisy[name] >= self.least_count}

    # So that sites draw in a fixed order.
    monkeypatch.setattr("camdot.simulations.runtime.grid._WORKERS", 1)
    monkeypatch.setattr(Noise, "add", add)
    monkeypatch.setattr(Noise, "common", common)


def _named(seed, name):
    return np.random.default_rng([seed, *name.encode()]).normal()
