"""The account of a private source's dry run."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from camdot.client.data.names import listed, whole_names
from camdot.client.privacy.dry_run import write_files
from camdot.client.privacy.ledger import Budget
from camdot.client.privacy.noise import Noise
from camdot.client.privacy.release import Departure
from camdot.client.privacy.sealed import Offer
from camdot.common.models.moments import Moments
from camdot.common.protocol.messages import Measured


def account_for_noisy(departures: Sequence[Departure], budget: Budget, out: Path | None) -> str:
    records = [record for left in departures for record in (left.message, *left.sealed)]
    profile = next(record.profile for record in records if isinstance(record, Offer))
    noise, contents = Noise(budget.epsilon, budget.delta), {"statistics.json": profile.model_dump()}
    columns = listed(dict.fromkeys(whole_names(profile.names))) or "none"
    lines = [
        "Dry run, as a private source. Nothing was sent, and nothing was spent.",
        budget.in_words() + " It would decline a study." * budget.is_spent,
        "\nTo the server, which can read it:",
        "  for each class, a noisy count and a noisy sum of its rows' leading components",
        "  the noisy sums of the components' products",
        f"  (rows are clipped to length 1, and a sum gets noise of {noise.scale('sums'):.2g})",
        "Sealed, so that only other sites can read it:",
        f"  the names of its columns: {columns}",
        "  the names and noisy counts of its classes with about "
        f"{noise.least_count:,} rows or more: "
        f"{listed(profile.classes) or 'none'}",
        "  its budget, as above",
    ]
    for whole in (record for record in records if isinstance(record, Moments)):
        contents["experts.json"] = whole.model_dump()
        lines.append("  the same noisy release, with coordinates for columns that have gaps")
    lines += [
        "Never: rows, groups, statistics, category values, exact counts, ids or error texts.\n",
        "The noise is drawn afresh in each study. This release is not in the ledger, and was made",
        "in a space of the site's own rows, so keep it at the site.",
    ]
    means, classes = np.zeros((0, 0)), np.zeros(0, int)
    for uploaded in (record.moments for record in records if isinstance(record, Measured)):
        contents["moments.json"], classes = uploaded.model_dump(), np.flatnonzero(uploaded.sizes)
        means = uploaded.means[classes]
    if len(classes) < 2:
        lines.append("With this epsilon it has too few rows to teach two classes by itself.")
    return "\n".join([*lines, write_files(out, means, classes, contents)])
