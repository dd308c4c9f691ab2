"""CAMDOT's two apps, under the names that a Flower bundle refers to."""

import os
import time
from pathlib import Path

from flwr.app import Context
from flwr.serverapp import Grid, ServerApp

from camdot.client.node.data import SiteData
from camdot.client.node.resident import ResidentSite
from camdot.client.roles.app import build_client_app
from camdot.common.files import write_atomically

SECONDS_FILE = "seconds"


def _site(context: Context) -> ResidentSite:
    kit, data = (Path(str(context.node_config[name])) for name in ("kit", "data"))
    return ResidentSite(kit, SiteData(data))


client_app = build_client_app(_site)
server_app = ServerApp()


@server_app.main()
def _timed(grid: Grid, context: Context) -> None:
    # Imported here, so that stock nodes are not charged for it with every message.
    from camdot.server.app import build_server_app

    started = time.perf_counter()
    build_server_app()(grid, context)
    seconds = time.perf_counter() - started
    write_atomically(Path(os.environ["FLWR_HOME"], SECONDS_FILE), str(seconds).encode())
