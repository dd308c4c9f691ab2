"""The files that a result writes."""

import json
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path

import numpy as np

from camdot.client.data.reading import read
from camdot.client.results.findings import Findings
from camdot.client.results.predictions import write_table
from camdot.client.results.report.page import render_report
from camdot.client.results.to_label import distinct_ids
from camdot.common.errors import DataError
from camdot.common.files import atomic_writer
from camdot.common.threads import one_blas_thread


class Saveable(Findings):
    @one_blas_thread()
    def save(self, out: Path | str) -> None:
        """Write the result's files. None replaces an earlier one until all have been written."""
        text = json.dumps(self.to_dict(), indent=2, ensure_ascii=False) + "\n"
        contents = {"result.json": text.encode(), "model.camdot": self.model.file_content()}
        contents["report.html"] = render_report(self).encode(errors="replace")
        contents |= _filled_in(Path(out, "to-label.csv"))
        ids = distinct_ids(self.predictions.ids)[self.to_label]
        with ExitStack() as stack:
            for name, content in contents.items():
                file = stack.enter_context(atomic_writer(Path(out, name)))
                file.write(content)
                file.flush()
            file = stack.enter_context(atomic_writer(Path(out, "to-label.csv")))
            write_table(file, {"id": ids, "label": np.full(len(ids), "", object)})
            file.flush()
            self.predictions.write_csv(
                stack.enter_context(atomic_writer(Path(out, "predictions.csv")))
            )


def _filled_in(path: Path) -> dict[str, bytes]:
    """An earlier to-label.csv that holds someone's work is kept, under the next free name."""
    if not path.is_file():
        return {}
    with suppress(DataError):
        is_blank = path.read_bytes().strip() == b"id,label"
        if is_blank or read(path, label="label", id="id", only_labels=True).labels is None:
            return {}
    names = (f"labelled-{number}.csv" for number in count(1))
    return {next(name for name in names if not path.with_name(name).exists()): path.read_bytes()}
