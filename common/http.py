"""HTTP clients that take their proxy from the environment."""

from typing import Any

import httpx

from camdot.common.errors import SettingsError


def http_client(**options: Any) -> httpx.Client:
    try:
        return httpx.Client(**options)
    except (ImportError, ValueError, httpx.InvalidURL):
        # The cause may quote the proxy's password.
        raise SettingsError(
            "the proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY cannot be used. "
            "Give an HTTP proxy, as http://host:port, and unset the others."
        ) from None
