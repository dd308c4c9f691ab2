from deployment.marked import write_tables

from camdot.simulations.benchmarks.stock import StockFlower
from camdot.simulations.runtime.consortium import LocalConsortium
from camdot.simulations.runtime.processes import wait_until

# It notes each process that loads it, and sends every node a message.
APPS = """
import os, time
from flwr.app import Message, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp import ServerApp

with open({witness!r}, "a") as witness:
    print(os.getpid(), file=witness)
client_app = ClientApp()
server_app = ServerApp()

@server_app.main()
def main(grid, context):
    print(os.getpid(), file=open({server!r}, "w"), flush=True)
    grid.push_messages([Message(RecordDict(), node, "query") for node in grid.get_node_ids()])
    while os.path.exists({server!r}):
        time.sleep(0.1)
"""


def test_a_bundle_that_a_stock_superlink_offers_never_runs_at_a_site(tmp_path):
    witness, server = tmp_path / "witness", tmp_path / "server"
    with LocalConsortium(tmp_path, write_tables(tmp_path, "AB")) as consortium:
        flower = StockFlower(consortium)
        flower.start_superlink()
        flower.register("A")
        consortium.start_site("A")
        wait_until(lambda: "Connected" in consortium.log("A"), "the site")
        apps = APPS.format(witness=str(witness), server=str(server))
        (flower.bundle / "foreign.py").write_text(apps)
        flower.submit("foreign")
        wait_until(lambda: "not a CAMDOT message" in consortium.log("A"), "the message")
        assert witness.read_text() == server.read_text()
        assert "/v1/fleet/activate-node" in consortium.log("superlink")
        assert "get-fab" not in consortium.log("superlink")
        server.unlink()
        flower.await_end()
