"""The Flower ServerApp, the same in a simulation and on a real server."""

from flwr.app import Context
from flwr.serverapp import Grid, ServerApp

from camdot.common import messages
from camdot.common.errors import CamdotError
from camdot.server.link import Link
from camdot.server.study import run_study


def build_server_app() -> ServerApp:
    """An app that runs the studies that sites are waiting for, and returns."""
    app = ServerApp()

    @app.main()
    def main(grid: Grid, context: Context) -> None:
        link = Link(grid)
        for signed in _pending_studies(link):
            try:
                run_study(link, signed)
            except CamdotError as error:
                abort = messages.Abort(signed=signed, reason=str(error))
                list(link.ask({signed.study.target: abort}, messages.Done))

    return app


def _pending_studies(link: Link) -> list[messages.SignedStudy]:
    replies = link.ask(dict.fromkeys(link.sites(), messages.Poll()), messages.Pending)
    return [
        signed
        for site, reply in sorted(replies)
        if isinstance(reply, messages.Pending)
        for signed in reply.studies
        if signed.study.target == site
    ]
