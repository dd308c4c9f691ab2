"""Running the tasks, and setting the results against the paper's claims."""

from itertools import combinations

import pandas as pd
from matplotlib.figure import Figure

from camdot.api import simulate
from camdot.common.devices import resolve_device
from camdot.common.progress import progress
from camdot.simulations.baselines.paper_scnn import PAPER_ITERATIONS
from camdot.simulations.datasets import office_caltech as data
from camdot.simulations.experiments.office_caltech_tasks import (
    CAMDOT,
    LABELS_PER_CLASS,
    LEAVE_ONE_OUT,
    METHODS,
    PAIRS,
    PAPER_SCNN,
    PAPER_TASKS,
    SOURCE_ONLY,
    score_methods,
)
from camdot.simulations.options import ExperimentOptions
from camdot.simulations.publish import publish

_CPU_ITERATIONS, _QUICK_ITERATIONS = 600, 10
_COMPARED = tuple(dict.fromkeys(PAPER_TASKS + LEAVE_ONE_OUT))
_MEASURES = {"accuracy": "Accuracy", "auc": "ROC AUC"}
_PAPER_ORDERS = {"A": "C > W > D", "C": "A > W > D"}
_INTRO = """This page shows how well CAMDOT labels one site's pictures from other sites' \
labels, beside the methods that its paper compares.

A is Amazon, C Caltech, D DSLR and W Webcam. CW→A labels A with C and W as its \
candidate sources. Figures are percentages, averaged over {seeds} seed(s). CAMDOT runs with its \
default settings, and the other methods get the rows of its shared space.

{claims}

S-CNN is the paper's network, loop and optimiser, run for {iterations:,} of its {full:,} \
iterations (on a CPU, with the first seed only). How a row becomes a picture, the batch size and \
the fixed softmax classifier that gives the pseudo-labels are our reading. A-SVM is given \
{labels} target labels a class, and is scored on the other rows; no other method sees a target \
label. Multi-KMM is our label-free reading: each source's kernel mean is moved onto the target's. \
MTL-BDI is our reading of an abstract, so its figures say little about the published method.

Data: Saenko et al. (2010), Griffin et al. (2007), Gong et al. (2012)."""


def run(options: ExperimentOptions) -> None:
    chosen = [*METHODS[:2], *(m for m in options.chosen_parts(METHODS) if m not in METHODS[:2])]
    folder = data.given_folder(options) or data.fetch(options.features)
    sites, device = data.read_sites(folder, options.features), resolve_device(options.device)
    on_cpu = device.type == "cpu"
    seeds, iterations = options.seeds, _CPU_ITERATIONS if on_cpu else PAPER_ITERATIONS
    if options.quick:
        seeds, iterations = 1, _QUICK_ITERATIONS

    records, information = [], {}
    runs = [(task, seed) for seed in range(seeds) for task in dict.fromkeys(_COMPARED + PAIRS)]
    for task, seed in progress(runs, "Office-Caltech tasks"):
        present = {letter: sites[letter] for letter in task.sources + task.target}
        study = simulate(present, task.target, seed=seed, device=options.device)
        if task in LEAVE_ONE_OUT:
            for source in study.sources:
                information[source.site, task.target, seed] = source.mutual_information
        methods = chosen if task in _COMPARED else [CAMDOT, SOURCE_ONLY]
        methods = [m for m in methods if not (m == PAPER_SCNN and on_cpu and seed > 0)]
        about = {"task": str(task), **task._asdict(), "seed": seed}
        scored = score_methods(task, sites, study, methods, iterations, device)
        records += [about | scores for scores in scored]

    table = pd.DataFrame(records)
    keys = zip(table.sources, table.target, table.seed, strict=True)
    table["mutual_information"] = [information.get(key) for key in keys]
    ours = table[table.method == CAMDOT].groupby(["sources", "target"], as_index=False)
    means = ours[["accuracy", "mutual_information"]].mean()
    summary = _summarise(table, chosen)
    intro = _INTRO.format(
        seeds=seeds,
        claims="\n\n".join(claims(means)),
        iterations=iterations,
        full=PAPER_ITERATIONS,
        labels=LABELS_PER_CLASS,
    )
    figures = {"methods": _draw_methods(summary), "mutual-information": _draw_information(means)}
    publish(options.out, f"Office-Caltech, {options.features}", intro, table, summary, figures)


def claims(means: pd.DataFrame) -> list[str]:
    """Count the comparisons, within a target, that go as the paper says."""
    more, relevant, orders = [], [], []
    for target, tasks in means.groupby("target"):
        by_size = tasks.sort_values("sources", key=lambda sources: sources.str.len())
        more += [
            larger.accuracy > smaller.accuracy
            for smaller, larger in combinations(by_size.itertuples(), 2)
            if set(smaller.sources) < set(larger.sources)
        ]
        ranked = tasks.dropna().sort_values("mutual_information", ascending=False)
        relevant += [first > second for first, second in combinations(ranked.accuracy, 2)]
        papers = f" (the paper: {_PAPER_ORDERS[target]})" if target in _PAPER_ORDERS else ""
        orders.append(f"for {target}, {' > '.join(ranked.sources)}{papers}")
    return [
        f"Adding sources to a task raises CAMDOT's accuracy in {sum(more)} of {len(more)} cases. "
        "Of two single sources, the one with more mutual information gives the higher accuracy "
        f"in {sum(relevant)} of {len(relevant)} cases.",
        f"By mutual information the sources rank: {'; '.join(orders)}.",
    ]


def _summarise(table: pd.DataFrame, methods: list[str]) -> pd.DataFrame:
    blocks = {}
    for measure, title in _MEASURES.items():
        means = table.pivot_table(measure, "task", "method").loc[list(map(str, _COMPARED)), methods]
        for name, tasks in (("paper's eight", PAPER_TASKS), ("leave-one-out", LEAVE_ONE_OUT)):
            means.loc[f"mean, {name}"] = means.loc[list(map(str, tasks))].mean()
        blocks[title] = means
    return pd.concat(blocks).rename_axis(index=[None, None], columns=None).round(1)


def _draw_methods(summary: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(11, 7), layout="constrained")
    for axes, title in zip(figure.subplots(2, sharex=True), _MEASURES.values(), strict=True):
        means = summary.loc[title][: len(_COMPARED)]
        for place, (method, values) in enumerate(means.items()):
            offset = 0.12 * (place - (means.shape[1] - 1) / 2)
            places = [task + offset for task in range(len(values))]
            axes.plot(places, values, "osv^DP"[place], label=method)
        for border in range(1, len(means)):
            axes.axvline(border - 0.5, color="0.85", linewidth=0.8)
        axes.set(ylabel=f"{title} (%)", xticks=range(len(means)), xticklabels=means.index)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=len(METHODS))
    return figure


def _draw_information(means: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(12, 3.8), layout="constrained")
    targets = means.dropna().sort_values("mutual_information").groupby("target")
    for axes, (target, pairs) in zip(figure.subplots(1, len(targets)), targets, strict=True):
        axes.plot(pairs.mutual_information, pairs.accuracy, "o:")
        for pair, offset in zip(pairs.itertuples(), ((-12, 5), (5, -12), (-12, 5)), strict=True):
            place = pair.mutual_information, pair.accuracy
            axes.annotate(pair.sources, place, offset, textcoords="offset points")
        axes.set_title(f"Target {target}")
        axes.margins(0.15)
    figure.supxlabel("A source's mutual information with the target")
    figure.supylabel("Accuracy from it alone (%)")
    return figure
