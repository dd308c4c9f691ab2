"""Sites for `camdot demo`: scikit-learn's handwritten digits, as four scanners would see them."""

import numpy as np
from scipy import ndimage
from sklearn.datasets import load_digits

TARGET = "faded"
INTRODUCTION = (
    "Four sites scan handwritten digits, each in its own way. The site with faded, unevenly lit\n"
    "scans has no labels to train on, and asks the others for help. One of them mislabels.\n"
)


def sites(seed: int = 0) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Each site gets digits of its own. Data: Alpaydin and Kaynak, 1998 (UCI)."""
    random = np.random.default_rng(seed)
    digits = load_digits()
    shares = np.array_split(random.permutation(len(digits.target)), 4)
    sharp, blurred, careless, faded = (digits.images[share] for share in shares)
    scans = {
        "sharp": sharp,
        "blurred": ndimage.gaussian_filter(blurred, (0, 0.6, 0.6)),
        "mislabelled": careless,
        TARGET: 0.5 * faded + np.linspace(0, 10, 8) + random.normal(0, 0.2, faded.shape),
    }
    labels = {name: digits.target[share] for name, share in zip(scans, shares, strict=True)}
    labels["mislabelled"] = random.permutation(labels["mislabelled"])
    return {name: (scan.reshape(len(scan), -1), labels[name]) for name, scan in scans.items()}
