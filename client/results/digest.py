"""A study's result in a few lines, for the terminal."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

FILES = ("predictions.csv", "report.html", "to-label.csv", "result.json", "model.camdot")
_SOURCES_SHOWN = 12


def digest(result: Mapping[str, Any], out: Path) -> str:
    """Put the content of `result.json` into words."""
    lines = _of_sources(result) if "sources" in result else _of_refinement(result["refinement"])
    if "accuracy" in result:
        rival, key = (
            ("without adapting", "source_only") if "sources" in result else ("before", "before")
        )
        lines.append(
            f"Accuracy on the target's own labels: {result['accuracy']:.1%} "
            f"({rival}: {result[f'{key}_accuracy']:.1%})."
        )
    low, high = result["estimated_accuracy_interval"]
    lines.append(
        f"Labelled {result['rows'] - result['unlabelled_rows']:,} rows. Estimated accuracy: "
        f"{result['estimated_accuracy']:.0%} ({low:.0%} to {high:.0%})."
    )
    if found := result.get("find"):
        lines.append(
            f"Flagged {found['flagged']:,} rows for {found['name']!r}. About "
            f"{found['expected_true']:,} of them should be true, of {found['expected_in_all']:,} "
            f"in all."
        )
    lines += [f"Warning: {warning}" for warning in result["warnings"]]
    lines.append(f"Verdict: {result['verdict'].replace('-', ' ')}.")
    lines += [f"  {reason}" for reason in result["verdict_reasons"]]
    lines.append(f"Wrote {', '.join(FILES[:-1])} and {FILES[-1]} to {out}")
    # Names come from users' files and other sites, and must not act on the terminal.
    return "\n".join("".join(c if c.isprintable() else "?" for c in line) for line in lines)


def _of_sources(result: Mapping[str, Any]) -> list[str]:
    sources = result["sources"]
    width = max(len(source["site"]) for source in sources[:_SOURCES_SHOWN])
    lines = [f"Sources for {result['target']}, by mutual information:"]
    lines += [
        f"  {source['site']:<{width}}  {source['mutual_information']:.3f}  "
        + ("used" if source["selected"] else source["reason"])
        for source in sources[:_SOURCES_SHOWN]
    ]
    if rest := sources[_SOURCES_SHOWN:]:
        lines.append(f"  and {len(rest)} more, {sum(s['selected'] for s in rest)} of them used")
    return lines


def _of_refinement(progress: Mapping[str, Any]) -> list[str]:
    return [
        f"Kept your {progress['given']:,} labels, of which the study had "
        f"{progress['contradicted']:,} wrong. {progress['changed']:,} other rows have a new label.",
        f"As many labels again would add roughly {100 * progress['expected_gain']:.1f} points.",
    ]
