import re
import shlex
from pathlib import Path

import pandas as pd
from sklearn.datasets import load_breast_cancer

from camdot.cli import main

TUTORIAL = Path(__file__).parents[2] / "docs" / "tutorial.md"


def test_the_tutorial_leads_to_right_predictions(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for language, code in re.findall(r"```(\w+)\n(.*?)```", TUTORIAL.read_text("utf-8"), re.S):
        if language == "python":
            exec(code, {})
        elif language == "csv":
            Path("classes.csv").write_text(code)
        else:
            program, *arguments = shlex.split(code)
            assert (program, main(arguments)) == ("camdot", 0)
    warnings = re.findall("Warning.*", capsys.readouterr().out)
    assert all("held back up to 10 rows" in warning for warning in warnings)

    data = load_breast_cancer()
    assert (pd.read_csv("refined/predictions.csv").note == "labelled by you").sum() == 30
    written = {
        "results/predictions.csv": 130,
        "refined/predictions.csv": 130,
        "next-week-labels.csv": 19,
    }
    for name, n_rows in written.items():
        predictions = pd.read_csv(name)
        truth = data.target_names[data.target[predictions["id"].str[1:].astype(int)]]
        assert len(predictions) == n_rows
        assert (predictions["label"] == truth).mean() > 0.85
