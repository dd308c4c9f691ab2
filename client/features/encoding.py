"""The one way in which all sites of a study turn their rows into numbers."""

import numpy as np

from camdot.client.data.dataset import Dataset, Matrix
from camdot.client.features.scaling import Scaling
from camdot.client.features.schema import Schema
from camdot.common.protocol.records import Record


class Encoding(Record):
    columns: Schema
    scaling: Scaling
    # The most components that a summary may have, so that all of them fit in one message.
    summary_components: int

    def encode(self, dataset: Dataset, rows: np.ndarray | slice = slice(None)) -> Matrix:
        return self.scaling.apply(self.columns.arrange(dataset, rows))
