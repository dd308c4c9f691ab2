"""The server's TLS port, for the sites."""

import socket
import ssl
import threading
from datetime import datetime
from pathlib import Path

import uvicorn
from cryptography import x509

from camdot.common.deployment.kit import Address
from camdot.common.deployment.wire import HOLD_SECONDS
from camdot.common.errors import DeploymentError
from camdot.server.service.gateway import Gateway, ImpatientProtocol


class Certificate:
    """The server's certificate file, which may be replaced while the server runs."""

    def __init__(self, path: Path) -> None:
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.context.minimum_version = ssl.TLSVersion.TLSv1_3
        self.expires: datetime
        self._path = path
        self._pem = b""
        self.refresh()

    def refresh(self) -> None:
        try:
            pem = self._path.read_bytes()
            if pem == self._pem and pem:
                return
            expires = x509.load_pem_x509_certificate(pem).not_valid_after_utc
            # A failed load would spoil the context that is in use.
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(self._path)
        except (OSError, ValueError):
            raise DeploymentError(
                f"{self._path} is missing or damaged. "
                "Ask the custodian to run `camdot provision --renew`."
            ) from None
        self.context.load_cert_chain(self._path)
        self._pem, self.expires = pem, expires


def bind(address: Address, interface: str | None, port: int | None) -> socket.socket:
    """By default, listen on every interface, unless the sites' address is a loopback one."""
    if interface is None:
        interface = address.host if address.is_loopback else ""
    port = address.port if port is None else port
    both = not interface and socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both or ":" in interface else socket.AF_INET
    try:
        listening = socket.create_server((interface, port), family=family, dualstack_ipv6=both)
    except (OSError, OverflowError, TypeError) as error:
        raise DeploymentError(
            f"cannot listen on port {port} of {interface or 'this machine'}: {error}"
        ) from None
    # Connections inherit this, and so end when their site has vanished.
    listening.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    return listening


def serve_sites(
    gateway: Gateway, listening: socket.socket, certificate: Certificate
) -> threading.Thread:
    config = uvicorn.Config(
        gateway,
        http=ImpatientProtocol,
        ws="none",
        lifespan="off",
        proxy_headers=False,
        server_header=False,
        access_log=False,
        log_config=None,
        # Lower levels let strangers fill the log.
        log_level="error",
        timeout_keep_alive=2 * HOLD_SECONDS,
    )
    config.load()
    config.ssl = certificate.context
    thread = threading.Thread(target=uvicorn.Server(config).run, args=([listening],), daemon=True)
    thread.start()
    return thread
