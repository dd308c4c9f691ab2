"""The server's codes, put into words."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from camdot.client.data.names import listed
from camdot.client.privacy.sealed import Form
from camdot.common.protocol.outcome import Choice, RankedSource

SCALINGS = {
    "counts": "The columns are counts, mostly zero: square roots were taken, rare columns "
    "weighted up, and rows scaled to unit length.",
    "uniform": "The columns share a unit, as pixels or embeddings do: they keep their relative "
    "scales.",
    "mixed": "The columns have their own units: each was standardised, and long-tailed ones "
    "compressed first.",
}
_OBJECTIONS = {
    "chance_labels": "its labels are no better than chance, as if shuffled or attached to noise",
    "unrelated_labels": "its labels have nothing in common with those of the other sources",
    "swapped_codes": "it seems to have swapped its two class codes",
    "one_class": "it offers a single class, which other sources have too, so its labels cannot be "
    "checked and add nothing",
    "too_many": "it ranks {rank}, and --sources asks for fewer",
    "irrelevant": "its mutual information is {source.relevance:.0%} of the best source's, under "
    "{source.least_relevance:.0%}",
}
# Any other code reads well enough with spaces for its underscores.
_PHRASES = {
    "share_aware": "each site centred, allowing for its class shares",
    "like_sources": "pulled towards the sources'",
    "estimated": "estimated from the target's rows",
}
_DISTANCE = (
    "No source can be spared for a test. The target's rows lie {figure:.1f} times as far from the "
    "source rows as those do from each other, so its predicted class shares "
)
_REASONS = {
    "held_out_sources": "Scored on held-out sources ({scores}).",
    "held_out_rows": "Scored on held-out rows ({scores}).",
    "worse_clusters": "The labels that it gives describe the target's rows less well.",
    "untested": "The usual choice, since no source can be spared to test another.",
    "remote_target": _DISTANCE + "cannot be trusted.",
    "near_target": _DISTANCE + "can be trusted.",
}


class Source(NamedTuple):
    site: str
    reason: str
    selected: bool = False
    mutual_information: float = 0.0
    weight: float = 0.0
    rows: int = 0
    swapped: tuple[int, int] | None = None


class WordedChoice(NamedTuple):
    name: str
    value: str
    reason: str


def word_sources(ranking: Iterable[RankedSource]) -> list[Source]:
    return [
        Source(s.site, _why(s, rank), s.selected, s.mutual_information, s.weight, s.rows, s.swapped)
        for rank, s in enumerate(ranking, 1)
    ]


def word_choice(choice: Choice) -> WordedChoice:
    scores = "; ".join(f"{_phrase(name)}: {score:.1%}" for name, score in choice.scores.items())
    reason = _REASONS[choice.reason].format(scores=scores, figure=choice.figure)
    if choice.scores.get(choice.value, 1) < max(choice.scores.values(), default=0):
        reason += " The best score does not lead by enough to be preferred."
    return WordedChoice(_phrase(choice.topic), _phrase(choice.value), reason)


def word_vote(vote: float, voters: Sequence[str]) -> WordedChoice:
    reason = (
        f"The sources' own models, from {listed(voters)}, vote beside the S-CNN. They have more "
        "say the more the classes overlap."
    )
    return WordedChoice("site experts", f"{vote:.0%} of the vote", reason)


def word_forms(forms: Mapping[str, Form], target: str) -> Iterator[str]:
    for site, form in forms.items():
        if form.unlabelled:
            yield (
                f"site {site!r}: up to {form.unlabelled:,} rows have no label, and were left out. "
                "If they should have one, ask it to check its file"
            )
        # The target's rows are all labelled in any case.
        if form.held_back and site != target:
            yield (
                f"site {site!r} held back up to {form.held_back:,} rows, which stand out, are all "
                f"but "
                "empty, or are of classes too small for a group. They were not trained on. If "
                "single "
                "rows may leave it, it can put means_of = 1 in its policy"
            )


def _phrase(code: str) -> str:
    return _PHRASES.get(code, code.replace("_", " "))


def _why(source: RankedSource, rank: int) -> str:
    if source.objection:
        reason = f"Dropped: {_OBJECTIONS[source.objection].format(source=source, rank=rank)}."
        is_doubtful = source.reliability is not None and source.objection != "too_many"
        return reason + " It is private, so its noise may be the cause." * is_doubtful
    reason = f"Used: its mutual information is {source.relevance:.0%} of the best source's."
    if rank == 1:
        reason = "Used: it has the highest mutual information with the target."
    swap = " It seems to have swapped two class codes, whose rows were left out."
    if source.reliability is not None:
        reason += (
            f" It is private, and with its noise counts for {source.reliability:.0%} of its rows."
        )
    return reason + swap * bool(source.swapped)
