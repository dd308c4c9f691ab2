"""CAMDOT's ServerApp, run once each of Flower's nameless nodes has been given a site to play."""

import secrets
import time
from collections.abc import Mapping
from typing import Any, cast

from flwr.app import ConfigRecord, Context, Message, RecordDict
from flwr.proto.node_pb2 import NodeInfo
from flwr.serverapp import Grid, ServerApp

from camdot.client.data.reading import check_matched
from camdot.common.errors import SettingsError, StudyError
from camdot.server.app import build_server_app
from camdot.simulations.flower.study_file import load_plan

# The runtime registers its nodes while this app is starting.
_REGISTRATION_SECONDS = 10

app = ServerApp()


class _NamedGrid:
    """Flower's grid, with only the nodes that play a site, and their names."""

    def __init__(self, grid: Grid, names: list[str]) -> None:
        deadline = time.monotonic() + _REGISTRATION_SECONDS
        while len(ids := list(grid.get_node_ids())) < len(names):
            if time.monotonic() > deadline:
                raise SettingsError(
                    f"there are {len(ids)} nodes for {len(names)} sites; "
                    f"add --federation-config num-supernodes={len(names)}"
                )
            time.sleep(0.1)
        self._grid, self._ids = grid, dict(zip(names, ids, strict=False))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._grid, name)

    def get_nodes(self) -> list[NodeInfo]:
        return [NodeInfo(node_id=node_id, name=name) for name, node_id in self._ids.items()]

    def tell(self, news: Mapping[str, dict[str, Any]]) -> list[Any]:
        """Add to each site's role, and return the roles. Raise the first error that one notes."""
        messages = [
            Message(RecordDict({"role": ConfigRecord(role)}), self._ids[name], "query.role")
            for name, role in news.items()
        ]
        replies = list(self._grid.send_and_receive(messages))
        if failed := [reply.error.reason for reply in replies if reply.has_error()]:
            raise StudyError(f"a simulated node failed: {failed[0]}")
        roles: list[Any] = [reply.content["role"] for reply in replies]
        roles.sort(key=lambda role: role["site"])
        if errors := [role["error"] for role in roles if "error" in role]:
            # A source's own error says more than the target's report of it.
            raise StudyError(min(errors, key=lambda text: not text.startswith("site ")))
        return roles


@app.main()
def _main(grid: Grid, context: Context) -> None:
    plan = load_plan(str(context.run_config["study"]))
    sites, secret = _NamedGrid(grid, plan.names), secrets.token_bytes()
    roles = sites.tell({name: {"site": name, "secret": secret} for name in plan.names})
    unmatched = set.intersection(*({*role["unmatched"]} for role in roles))
    check_matched(text.partition(" ")[::2] for text in sorted(unmatched))
    if warnings := [text for role in roles for text in role["warnings"]]:
        sites.tell({plan.target: {"warnings": warnings}})
    build_server_app()(cast(Grid, sites), context)
    if not any("saved" in role for role in sites.tell({name: {} for name in plan.names})):
        raise StudyError("the study ended without a result; Flower's log has the cause")
