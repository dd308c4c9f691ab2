from study.blobs import blobs
from threadpoolctl import threadpool_info, threadpool_limits

import camdot
from camdot.common.threads import one_blas_thread


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_the_limit_lasts_until_its_last_user_leaves():
    with threadpool_limits(2, "blas"):
        first, second = one_blas_thread(), one_blas_thread()
        first.__enter__()
        with second:
            first.__exit__(None, None, None)
            assert blas_threads() == {1}
        assert blas_threads() == {2}


def test_a_study_leaves_the_callers_threads_as_they_were():
    with threadpool_limits(2, "blas"):
        camdot.simulate(blobs(), "t")
        assert blas_threads() == {2}
