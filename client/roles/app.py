"""The Flower ClientApp, the same in a simulation and at a real site."""

from collections.abc import Callable

from flwr.app import Context, Message
from flwr.clientapp import ClientApp

from camdot.client.roles.site import Site
from camdot.common.protocol.envelope import Envelope
from camdot.common.protocol.messages import REQUESTS


def build_client_app(site_for: Callable[[Context], Site]) -> ClientApp:
    app = ClientApp()

    @app.query()
    def answer(message: Message, context: Context) -> Message:
        request = Envelope.inside(message)
        reply = site_for(context).handle(request.open(REQUESTS))
        return Message(Envelope.of(reply, request.nonce).content(), reply_to=message)

    return app
