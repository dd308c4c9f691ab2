"""One verdict on a result, judged against doing nothing, with its reasons in plain words."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from camdot.client.data.names import listed
from camdot.client.results.scores import ClassFigures
from camdot.client.results.search import Found
from camdot.common.protocol.outcome import Estimate

Level = Literal["use", "check", "do-not-use"]
HEADLINES: dict[Level, str] = {
    "use": "Use these labels",
    "check": "Check these labels before you act on them",
    "do-not-use": "Do not use these labels",
}
# Accuracy: what is good, the least that must be plausible, and the gain on doing nothing that
# counts as some and as clear.
_GOOD, _LEAST_PLAUSIBLE, _SOME_GAIN, _CLEAR_GAIN = 0.8, 0.65, 0.01, 0.05
# Recall or precision.
_MISSED, _POOR = 0.2, 0.5
_LEAST_KEPT = 0.3
_FEWEST_ROWS = 10
_FEW_UNLABELLED, _MOST_UNLABELLED = 0.05, 0.5
_LEAST_FILLED, _MOST_LOST = 0.75, 0.2
# How many times as common a class must be among the flagged rows as among all.
_USEFUL_LIFT = 1.1


class Verdict(NamedTuple):
    level: Level
    # The gravest first.
    reasons: list[str]

    @property
    def headline(self) -> str:
        return HEADLINES[self.level]


class Performance(NamedTuple):
    """As estimated, or as measured on `n_measured` of the target's own labels."""

    accuracy: Estimate
    classes: ClassFigures
    names: tuple[str, ...]
    n_measured: int = 0


@dataclass(frozen=True)
class Evidence:
    estimated: Performance
    measured: Performance | None
    any_source_fits: bool
    source_shares: np.ndarray
    # Of the rows that the source-only model gives each class, the share that keep it.
    kept: np.ndarray
    n_rows: int
    n_unlabelled: int
    n_columns: int
    found: Found | None
    # The target's values a row, over the sources'.
    filled: float = 1.0
    lost: tuple[str, ...] = ()
    mismatched: tuple[str, ...] = ()
    # Private sources' share of the weight, and the share of rows whose class none could name.
    private: float = 0.0
    unnamed: float = 0.0
    # After `refine`: how many of the labels drawn at random the model gets without them, of all.
    tested: tuple[int, int] | None = None

    @property
    def decisive(self) -> Performance:
        """Measured figures come first, unless they rest on a few rows that fit the estimate."""
        measured, estimate = self.measured, self.estimated.accuracy
        if measured is None:
            return self.estimated
        own = measured.accuracy
        is_sharper = own.high - own.low < max(estimate.high - estimate.low, 0.2)
        return (
            measured
            if is_sharper or not own.low <= estimate.accuracy <= own.high
            else self.estimated
        )


Finding = tuple[Level, str]


def judge(evidence: Evidence) -> Verdict:
    findings: list[Finding] = []
    if not evidence.any_source_fits:
        reason = (
            "No source fits this site's data. Check that the sites measure the same things in the "
            "same way, or find other sources."
        ) + " The private sources' noise may also hide what they know." * bool(evidence.private)
        if evidence.decisive is evidence.estimated:
            return Verdict("do-not-use", [reason])
        findings.append(("check", reason))
    findings += [*_of_accuracy(evidence.decisive), *_of_classes(evidence), *_of_data(evidence)]
    if evidence.found:
        findings = _with_search(findings, evidence)
    findings += _of_estimate(evidence)
    findings.sort(key=lambda finding: -list(HEADLINES).index(finding[0]))
    return Verdict(findings[0][0], [reason for _, reason in findings])


def _of_accuracy(performance: Performance) -> Iterator[Finding]:
    accuracy, classes = performance.accuracy, performance.classes
    nothing, name = classes.commonest_share, performance.names[classes.rows.argmax()]
    figure = f"By estimate, {min(accuracy.accuracy, 0.99):.0%} of the rows have the right label"
    if count := performance.n_measured:
        right = round(accuracy.accuracy * count)
        figure = (
            f"{right:,} of the {count:,} labels that could be checked are right "
            f"({right / count:.0%})"
        )
    rival = f"giving every row the commonest class, {listed([name])}, would get {nothing:.0%}"
    if accuracy.accuracy < 0.5:
        yield "do-not-use", f"{figure}, so most are wrong or missing."
    elif accuracy.accuracy < nothing + _SOME_GAIN and (nothing < 1 or accuracy.accuracy < 1):
        yield "do-not-use", f"{figure}. That is no better than doing nothing: {rival}."
    elif accuracy.low < nothing + _CLEAR_GAIN:
        yield "check", f"{figure}. That may be little better than doing nothing: {rival}."
    elif accuracy.accuracy < _GOOD or accuracy.low < _LEAST_PLAUSIBLE:
        yield "check", f"{figure}, and it may be only {accuracy.low:.0%}, where {rival}."
    else:
        yield "use", f"{figure}, where {rival}."


def _of_classes(evidence: Evidence) -> Iterator[Finding]:
    performance, usual = evidence.decisive, evidence.source_shares
    (rows, recall, precision), names = performance.classes, np.array(performance.names, object)
    is_present = rows > 0
    if performance.n_measured:
        # A class of a few rows can seem poor by chance, but none may be missed outright.
        counts = is_present & ((rows >= _FEWEST_ROWS) | (recall < _MISSED))
        how = "On your labels"
    else:
        # Small probabilities of an absent class add up to a few rows, which are then "missed".
        counts = (rows / rows.sum() > usual / 2) | ((recall < _MISSED) & (rows / rows.sum() > 0.01))
        counts |= len(rows) == 2 and evidence.estimated.classes.commonest_share < 0.98
        how = "By estimate"
    if (poor := counts & (recall < _POOR)).any():
        worst = int(np.argmin(np.where(poor, recall, 1)))
        is_grave = recall[worst] < _MISSED / 2 and np.count_nonzero(counts) <= 2
        hits = f"{round(recall[worst] * rows[worst]):,} of {round(rows[worst]):,}"
        others = names[poor & (names != names[worst])]
        more = f", and under half of those of {listed(others)}" if len(others) else ""
        advice = "" if evidence.found else " To list the rows to look at for a class, use --find."
        reason = (
            f"{how}, the model finds {hits} rows of class {listed([names[worst]])}{more}.{advice}"
        )
        yield "do-not-use" if is_grave else "check", reason
    if (unsure := counts & (precision < _POOR) & ~poor).any():
        yield "check", f"{how}, most rows that are labelled {listed(names[unsure])} are not that."
    if not performance.n_measured and (moved := evidence.kept < _LEAST_KEPT).any():
        yield (
            "check",
            (
                f"Adapting to this site took most rows away from {listed(names[moved])}. That is "
                f"right "
                "if its measurements are shifted, and wrong if it just has other cases."
            ),
        )


def _of_data(evidence: Evidence) -> Iterator[Finding]:
    # Measured figures already show what these faults cost.
    doubt: Level = "use" if evidence.decisive.n_measured else "check"
    if share := evidence.n_unlabelled / evidence.n_rows:
        level: Level = "check" if share > _FEW_UNLABELLED else "use"
        yield (
            "do-not-use" if share > _MOST_UNLABELLED else level,
            (
                f"{evidence.n_unlabelled:,} of the {evidence.n_rows:,} rows got no label, and "
                f"count as "
                "not right. Their note in predictions.csv says why."
            ),
        )
    if evidence.filled < _LEAST_FILLED:
        yield (
            doubt,
            (
                f"This site's rows have only {evidence.filled:.0%} as many values as the sources', "
                f"and "
                "the estimate does not fully allow for that. Fill the gaps if you can."
            ),
        )
    if lost := evidence.lost:
        is_much = len(lost) > _MOST_LOST * (len(lost) + evidence.n_columns)
        yield (
            doubt if is_much else "use",
            (
                f"This site lacks columns that the sources have, so they were not used: "
                f"{listed(lost)}."
            ),
        )
    if evidence.unnamed:
        yield (
            doubt,
            f"About {evidence.unnamed:.0%} of the sources' rows are of classes too rare for a "
            f"private source to name. The model cannot give those labels.",
        )
    if evidence.private and not evidence.decisive.n_measured:
        yield (
            "use",
            f"Private sources have {evidence.private:.0%} of the weight. They send only noisy "
            f"sums, so the estimate's interval reaches lower.",
        )
    if evidence.mismatched:
        yield (
            doubt,
            (
                f"This site seems to record {listed(evidence.mismatched)} in another unit or "
                f"coding "
                "than the sources. See the warnings."
            ),
        )


def _with_search(findings: list[Finding], evidence: Evidence) -> list[Finding]:
    """Labels that miss a rare class say nothing against a list of the rows at risk."""
    found = evidence.found
    assert found is not None
    share, in_all = found.flagged / evidence.n_rows, max(found.expected_in_all, 1)
    recall = (
        found.expected_true / in_all if found.measured_recall is None else found.measured_recall
    )
    text = (
        f"The {found.flagged:,} flagged rows are {share:.0%} of all, and "
        f"{'should hold' if found.measured_recall is None else 'hold'} {recall:.0%} of those of "
        f"class {listed([found.name])}."
    )
    if recall < _USEFUL_LIFT * share:
        return [*findings, ("check", f"{text} That is little better than picking rows at random.")]
    if evidence.n_unlabelled / evidence.n_rows > _MOST_UNLABELLED:
        return findings
    if all(level != "do-not-use" for level, _ in findings):
        return [*findings, ("use", text)]
    softened: list[Finding] = [
        ("use" if level == "use" else "check", reason) for level, reason in findings
    ]
    return [
        ("check", f"Look at the flagged rows, and do not rely on the labels. {text}"),
        *softened,
    ]


def _of_estimate(evidence: Evidence) -> Iterator[Finding]:
    if evidence.tested:
        right, count = evidence.tested
        reason = (
            f"Of your {count:,} labels that were drawn at random, the model gets {right:,} right "
            f"without being told them. The estimate rests on that."
        )
        if not count:
            reason = (
                "None of your labels was drawn at random, so they measure nothing. Fill in "
                "to-label.csv from the top."
            )
        yield "use", reason
    if evidence.measured is None:
        return
    measured, estimate = evidence.measured.accuracy, evidence.estimated.accuracy
    # On all rows a measurement has no error, and on a few it has a wide one.
    is_whole = evidence.measured.n_measured == evidence.n_rows
    low, high = (measured.accuracy,) * 2 if is_whole else (measured.low, measured.high)
    if high < estimate.low or low > estimate.high:
        yield (
            "use",
            (
                f"The estimate missed: it was {estimate.accuracy:.0%} ({estimate.low:.0%} to "
                f"{estimate.high:.0%}), and your labels show {measured.accuracy:.0%}."
            ),
        )
    elif evidence.decisive is evidence.estimated:
        count = evidence.measured.n_measured
        yield "use", f"Your {count:,} labels are too few to judge by, and agree with the estimate."
