"""`report.html`: one page, with no script and nothing to fetch."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import jinja2

from camdot.client.report import findings
from camdot.client.report.evaluation import evaluate
from camdot.client.report.panels import draw_panels
from camdot.common.limits import MIN_GROUP

if TYPE_CHECKING:
    from camdot.client.results import StudyResult


def render_report(result: "StudyResult") -> str:
    evaluation = evaluate(result)
    return _template().render(
        result=result,
        verdict=findings.verdict(result, evaluation),
        panels=draw_panels(result.outcome.picture, result.model.classes),
        shares=findings.class_shares(result.predictions),
        doubtful=findings.doubtful_rows(result.predictions),
        heads=findings.flagged_rows(result.predictions),
        departures=findings.departures(result),
        evaluation=evaluation,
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
    environment.filters["percent"] = lambda share, digits=0: f"{share:.{digits}%}"
    environment.filters["grouped"] = "{:,}".format
    return environment.get_template("report.html")
