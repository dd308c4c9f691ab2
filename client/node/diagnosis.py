"""Saying why a site cannot talk to its server, and what to do."""

import socket
import ssl
from collections.abc import Iterator
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

import httpx

from camdot.common.kit import Address
from camdot.common.wire import RELEASE, RELEASE_HEADER

# OpenSSL's verification codes.
_NOT_YET_VALID, _EXPIRED, _OTHER_NAME, _OTHER_IP = 9, 10, 62, 64
# Flower refuses a signature from further ahead or behind. The Date header is a little late.
_MOST_AHEAD, _MOST_BEHIND = 5, 300
_CHECK_ADDRESS = "Check that `camdot server` runs there, and the address in consortium.json."


def diagnose(error: httpx.HTTPError, address: Address) -> str:
    if isinstance(error, httpx.HTTPStatusError):
        return _refusal(error.response, address)
    for cause in _causes(error):
        if isinstance(cause, ssl.SSLCertVerificationError):
            return _distrust(cause, address)
        if isinstance(cause, socket.gaierror):
            return f"wrong address: the name {address.host} is unknown. {_CHECK_ADDRESS}"
        if isinstance(cause, ssl.SSLError) and cause.reason == "WRONG_VERSION_NUMBER":
            return f"wrong address: what answers at {address} does not speak TLS. {_CHECK_ADDRESS}"
    if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout):
        return (
            f"wrong address, or the server is down: nothing answers at {address}. {_CHECK_ADDRESS}"
        )
    return f"the connection to {address} broke ({type(error).__name__})."


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _distrust(error: ssl.SSLCertVerificationError, address: Address) -> str:
    if error.verify_code == _EXPIRED:
        return (
            f"expired certificate: the certificate of {address} has run out. "
            "Ask the custodian to run `camdot provision --renew`."
        )
    if error.verify_code == _NOT_YET_VALID:
        return (
            f"wrong clock: the certificate of {address} is not valid yet. Set this machine's time."
        )
    if error.verify_code in (_OTHER_NAME, _OTHER_IP):
        return (
            f"wrong address: the server's certificate is not for {address.host}. "
            "Ask the custodian for the current consortium.json."
        )
    return (
        f"untrusted certificate: {address} is not this consortium's server, or something in "
        "between inspects TLS. Check that both kits come from one `camdot provision`."
    )


def _refusal(response: httpx.Response, address: Address) -> str:
    if response.status_code == httpx.codes.UPGRADE_REQUIRED:
        return (
            f"version mismatch: this site runs CAMDOT {RELEASE}, and the server "
            f"{response.headers.get(RELEASE_HEADER)!r}. Install the same release on both."
        )
    if response.status_code != httpx.codes.UNAUTHORIZED:
        return f"{address} refused the request, with HTTP status {response.status_code}."
    if "date" in response.headers:
        lead = (datetime.now(UTC) - parsedate_to_datetime(response.headers["date"])).total_seconds()
        if not -_MOST_BEHIND < lead < _MOST_AHEAD:
            return (
                f"wrong clock: this machine's time differs from the server's by {lead:+.0f} s, "
                "so its signature is refused. Synchronise both clocks."
            )
    return (
        "unregistered key: the server does not know this site. Either it was revoked, or the "
        "server has not been given the sites.json that names it."
    )
