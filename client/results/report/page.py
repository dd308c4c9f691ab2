"""`report.html`: one page, with no script and nothing to fetch."""

from functools import cache
from pathlib import Path

import jinja2

from camdot.client.results.findings import Findings
from camdot.client.results.report import sections
from camdot.client.results.report.evaluation import evaluate
from camdot.client.results.report.panels import draw_panels
from camdot.common.protocol.limits import MIN_GROUP


def render_report(result: Findings) -> str:
    evaluation = evaluate(result)
    return _template().render(
        result=result,
        verdict=sections.verdict(result, evaluation),
        panels=draw_panels(result.outcome.picture, result.model.classes),
        shares=sections.class_shares(result.predictions),
        doubtful=sections.doubtful_rows(result.predictions),
        heads=sections.flagged_rows(result.predictions),
        departures=sections.departures(result),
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
