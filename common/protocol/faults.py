"""Why a site took no part in a study, as a code that quotes nothing of its data."""

from enum import StrEnum

from camdot.common.errors import CamdotError, DataError, is_out_of_memory


class Fault(StrEnum):
    UNREADABLE = "its data could not be read or used"
    UNLABELLED = "it has no labels"
    TOO_FEW_ROWS = "it has too few rows"
    HELD_BACK = "it holds back nearly all of its rows, as their classes are too small for groups"
    MISMATCH = "its columns do not match the target's"
    ONE_CLASS = "the sources hold a single class"
    UNTRUSTED = "it could not verify the study's signatures or keys"
    POLICY = "its policy does not allow this study"
    SPENT = "its privacy budget is spent"
    ANSWERED = "it has made its noisy release for this study, and will not make another"
    TOO_NOISY = "it has too few rows for its epsilon, so its release is all noise"
    WITHDRAWN = "it no longer wants this study"
    CRASHED = "it failed; its own log has the cause"
    SILENT = "it did not answer in time"
    OFFLINE = "it was offline"
    STUCK = "it is still reading its data"
    COPIED = "two clients are running on copies of its kit"
    UNSAVED = "it could not save the results"
    OUT_OF_MEMORY = "it ran out of memory"
    FORGOTTEN = "it did not keep the study's space"
    MALFORMED = "its reply was malformed"


class Refusal(DataError):
    """An error at a site. The server is told `fault`; the text stays at the site."""

    def __init__(self, fault: Fault, detail: str) -> None:
        super().__init__(detail)
        self.fault = fault


def fault_of(error: Exception) -> Fault:
    if isinstance(error, Refusal):
        return error.fault
    if is_out_of_memory(error):
        return Fault.OUT_OF_MEMORY
    return Fault.UNREADABLE if isinstance(error, CamdotError | OSError) else Fault.CRASHED
