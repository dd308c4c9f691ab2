import warnings

import pytest


@pytest.fixture(autouse=True)
def no_numeric_warning_reaches_the_user():
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        warnings.simplefilter("error", UserWarning)
        yield
