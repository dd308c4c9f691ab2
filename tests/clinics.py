"""Small tables of made-up patients, who are ill if their marker is high."""

import numpy as np
import pandas as pd


def clinic(seed, n_rows=90):
    random = np.random.default_rng(seed)
    ill = np.arange(n_rows) % 3 == 0
    return pd.DataFrame(
        {
            "id": [f"p{seed}-{row}" for row in range(n_rows)],
            "body weight": random.normal(75, 9, n_rows).round(1),
            "marker": random.normal(10 + 6 * ill).round(2),
            "age": random.normal(50 + 25 * ill, 6).round(),
            "pulse": random.normal(70 + 25 * ill, 6).round(),
            "ward": random.choice(["East wing", "West wing"], n_rows),
            "smoker": random.choice([0, 1], n_rows),
            "label": np.where(ill, "ill", "well"),
        }
    )
