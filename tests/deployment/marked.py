"""Small tables in which every name, id and path holds a marker that must stay at its site."""

import numpy as np
import pandas as pd

MARKER = "zq7private"
CLASSES = [f"{MARKER}-class-{number}" for number in range(3)]


def table(seed, class_sizes=(60, 60, 60), width=12):
    classes = np.repeat(np.arange(len(class_sizes)), class_sizes)
    rng = np.random.default_rng(seed)
    centres = np.random.default_rng(0).normal(0, 2, (len(class_sizes), width))
    frame = pd.DataFrame(
        centres[classes] + rng.normal(size=(len(classes), width)),
        columns=[f"{MARKER}-column-{number}" for number in range(width)],
    )
    frame[f"{MARKER}-kind"] = rng.choice([f"{MARKER}-left", f"{MARKER}-right"], len(classes))
    frame["id"] = [f"{MARKER}-row-{seed}-{number}" for number in range(len(classes))]
    frame["label"] = np.array(CLASSES)[classes]
    return frame


def write_tables(folder, names):
    paths = {name: folder / f"{MARKER}-{name}.csv" for name in names}
    for seed, path in enumerate(paths.values(), start=1):
        table(seed).to_csv(path, index=False)
    return paths
