"""A finished study, and the files that it writes."""

import json
from contextlib import ExitStack
from pathlib import Path

from camdot.client.results.findings import Findings
from camdot.client.results.report.page import render_report
from camdot.common.files import atomic_writer


class StudyResult(Findings):
    def save(self, out: Path | str) -> None:
        """Write the study's files. None replaces an earlier one until all have been written."""
        text = json.dumps(self.to_dict(), indent=2, ensure_ascii=False) + "\n"
        contents = {"result.json": text.encode(), "model.camdot": self.model.file_content()}
        contents["report.html"] = render_report(self).encode(errors="replace")
        with ExitStack() as stack:
            for name, content in contents.items():
                file = stack.enter_context(atomic_writer(Path(out, name)))
                file.write(content)
                file.flush()
            self.predictions.write_csv(
                stack.enter_context(atomic_writer(Path(out, "predictions.csv")))
            )
