"""`report.html`: one page, with no script and nothing to fetch."""

from functools import cache
from math import isnan
from pathlib import Path

import jinja2

from camdot.client.results.findings import Findings
from camdot.client.results.report import sections
from camdot.client.results.report.departures import departures
from camdot.client.results.report.evaluation import evaluate
from camdot.client.results.report.panels import draw_panels
from camdot.client.results.to_label import RANDOM_EVERY
from camdot.common.protocol.limits import MIN_GROUP

_LONGEST_MARK = 16


def render_report(result: Findings) -> str:
    shares = sections.class_lines(result)
    # Long names would cover the picture, and cut short they may all look alike.
    is_numbered = max(map(len, result.model.classes)) > _LONGEST_MARK
    numbers = {line.name: str(number) for number, line in enumerate(shares, 1)}
    marks = [numbers[name] if is_numbered else name for name in result.model.classes]
    outcome = getattr(result, "outcome", None)
    return _template().render(
        result=result,
        is_numbered=is_numbered,
        is_study=outcome is not None,
        panels=draw_panels(outcome.picture, marks) if outcome else [],
        shares=shares,
        doubtful=sections.doubtful_rows(result),
        weighty=sections.weighty_columns(result),
        random_every=RANDOM_EVERY,
        heads=sections.flagged_rows(result),
        departures=departures(result) if outcome else [],
        evaluation=evaluate(result),
        min_group=MIN_GROUP,
    )


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["percent"] = lambda share, digits=0: (
        "" if isnan(share) else f"{share:.{digits}%}"
    )
    environment.filters["grouped"] = "{:,}".format
    return environment.get_template("report.html")
