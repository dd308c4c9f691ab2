"""An experiment's files: `results.csv`, its figures and a page that shows them."""

from collections.abc import Mapping
from pathlib import Path

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from camdot.common.files import atomic_writer, write_atomically


def publish(
    out: Path,
    title: str,
    intro: str,
    results: pd.DataFrame,
    summary: pd.DataFrame,
    figures: Mapping[str, Figure],
) -> None:
    """Write every measurement to `results.csv`, and show and print the summary.

    The first paragraph of `intro` says what the page shows.
    """
    write_atomically(out / "results.csv", results.to_csv(index=False).encode())
    for name, figure in figures.items():
        with atomic_writer(out / f"{name}.png") as file:
            figure.savefig(file, format="png", dpi=120, bbox_inches="tight")
    show_index = not isinstance(summary.index, pd.RangeIndex)
    template = Path(__file__).with_name("experiment.html").read_text(encoding="utf-8")
    page = jinja2.Template(template, autoescape=True).render(
        title=title,
        paragraphs=intro.split("\n\n"),
        table=summary.to_html(index=show_index, border=0, na_rep=""),
        figures=list(figures),
    )
    write_atomically(out / "index.html", page.encode())
    print(summary.to_string(index=show_index, na_rep=""))
    print(f"\nResults and figures: {out / 'index.html'}")
