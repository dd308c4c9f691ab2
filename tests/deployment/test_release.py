from deployment.marked import table
from study.recording import RecordingGrid

from camdot.client.data.reading import read
from camdot.client.privacy.keyring import generate_keyrings
from camdot.client.roles.app import build_client_app
from camdot.client.roles.site import Site
from camdot.common.protocol import messages
from camdot.common.settings import StudySettings
from camdot.server.app import build_server_app


def test_all_that_the_server_receives_has_passed_the_release_step():
    tables = {"T": table(1), "S": table(2), "unlabelled": table(3).drop(columns="label")}
    released = {name: [] for name in tables}
    sites = {
        name: Site(keyring, lambda n=name: read(tables[n]), on_departure=released[name].append)
        for name, keyring in generate_keyrings(tables).items()
    }
    sites["T"].submit(StudySettings())
    grid = RecordingGrid(build_client_app(lambda c: sites[c.node_config["site"]]), list(sites))
    build_server_app()(grid, grid.context())
    for name, departures in released.items():
        received = []
        for reply in (exchange.reply for exchange in grid.exchanges if exchange.site == name):
            is_poll = isinstance(reply, messages.Pending)
            received += [signed.study for signed in reply.studies] if is_poll else [reply]
        assert [d.message.to_bytes() for d in departures] == [r.to_bytes() for r in received] != []
