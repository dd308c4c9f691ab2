"""Saying why a site cannot talk to its server, and what to do."""

import socket
import ssl
from collections.abc import Iterator
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

import httpx

from camdot.client.node.supernode import Connection
from camdot.common.deployment.kit import Address, Consortium, Identity, Problem
from camdot.common.deployment.wire import RELEASE, RELEASE_HEADER
from camdot.common.errors import DeploymentError

# OpenSSL's verification codes.
_NOT_YET_VALID, _EXPIRED, _OTHER_NAME, _OTHER_IP = 9, 10, 62, 64
# Flower refuses a signature from further ahead or behind. The Date header is a little late.
_MOST_AHEAD, _MOST_BEHIND = 5, 300
_REFUSALS = (httpx.codes.UNAUTHORIZED, httpx.codes.UPGRADE_REQUIRED)
_NOT_TLS = ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE")
_CHECK_ADDRESS = "Check that `camdot server` runs there, and the address in consortium.json."


def check_connection(identity: Identity, consortium: Consortium) -> datetime:
    """Raise the diagnosis, or return when the server's certificate expires."""
    connection = Connection(identity, consortium)
    try:
        connection.knock()
    except httpx.HTTPError as error:
        raise DeploymentError(diagnose(error, consortium.address).text) from None
    assert connection.expires
    return connection.expires


def diagnose(error: httpx.HTTPError, address: Address) -> Problem:
    if isinstance(error, httpx.HTTPStatusError) and error.response.status_code in _REFUSALS:
        return Problem(kind="refused", text=_refusal(error.response))
    for cause in _causes(error):
        if isinstance(cause, ssl.SSLCertVerificationError):
            return Problem(kind="refused", text=_distrust(cause, address))
    return Problem(kind="unreachable", text=_silence(error, address))


def _silence(error: httpx.HTTPError, address: Address) -> str:
    if isinstance(error, httpx.ProxyError):
        return f"the proxy in HTTPS_PROXY does not let this site reach {address}."
    if isinstance(error, httpx.HTTPStatusError):
        if error.response.status_code == httpx.codes.CONFLICT:
            return "a client elsewhere is using a copy of this kit. Stop one, or revoke the site."
        return f"{address} answered with HTTP status {error.response.status_code}."
    for cause in _causes(error):
        if isinstance(cause, socket.gaierror):
            return f"wrong address: the name {address.host} is unknown. {_CHECK_ADDRESS}"
        if isinstance(cause, ssl.SSLError) and cause.reason in _NOT_TLS:
            return f"wrong address: what answers at {address} does not speak TLS. {_CHECK_ADDRESS}"
    if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout):
        return f"wrong address, or the server is down: no answer at {address}. {_CHECK_ADDRESS}"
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


def _refusal(response: httpx.Response) -> str:
    if response.status_code == httpx.codes.UPGRADE_REQUIRED:
        return (
            f"version mismatch: this site runs CAMDOT {RELEASE}, and the server "
            f"{response.headers.get(RELEASE_HEADER)!r}. Install the same release on both."
        )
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
