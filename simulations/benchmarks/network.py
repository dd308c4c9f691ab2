"""Hosts in network namespaces of their own, with delay and loss on the first one's link.

Needs Linux, root, iproute2, vde_switch and wirefilter. No namespace has a route to the outside.
"""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from camdot.common.errors import DeploymentError
from camdot.simulations.runtime.processes import Processes, wait_until

# From the range that is set aside for benchmarks.
FIRST_HOST = "198.18.0.1"

_ECHO = """
import socket
with socket.socket(type=socket.SOCK_DGRAM) as line:
    line.bind(("", 7))
    print("ready", flush=True)
    while True:
        line.sendto(*line.recvfrom(64))
"""
_PROBE = f"""
import socket, statistics, threading, time
line, trips, COUNT = socket.socket(type=socket.SOCK_DGRAM), [], 2000
line.connect(("{FIRST_HOST}", 7))
def listen():
    while sent := float(line.recv(64)):
        trips.append(time.monotonic() - sent)
threading.Thread(target=listen, daemon=True).start()
for _ in range(COUNT):
    line.send(str(time.monotonic()).encode())
    time.sleep(0.004)
time.sleep(2)
print(statistics.median(trips), 1 - len(trips) / COUNT)
"""


@contextmanager
def slow_network(
    folder: Path, hosts: Sequence[str], delay_ms: int, loss_percent: float
) -> Iterator[dict[str, list[str]]]:
    """Yield, for each host, the prefix that runs a command there. Each direction is impaired."""
    if os.geteuid() or not all(map(shutil.which, ("ip", "vde_switch", "wirefilter"))):
        raise DeploymentError("this benchmark needs root, iproute2, vde_switch and wirefilter")
    with ExitStack() as stack:
        hub = stack.enter_context(_namespace("hub"))
        for bridge, tap in (("near", "tap-near"), ("far", "tap-far")):
            _ip(hub, f"link add {bridge} up type bridge", f"tuntap add {tap} mode tap")
            _ip(hub, f"link set {tap} master {bridge} up")
        spaces = {}
        for number, host in enumerate(hosts, start=1):
            spaces[host] = space = stack.enter_context(_namespace(str(number)))
            _ip(hub, f"link add port{number} type veth peer eth0 netns {space}")
            _ip(hub, f"link set port{number} master {'near' if number == 1 else 'far'} up")
            _ip(space, f"address add 198.18.0.{number}/24 dev eth0", "link set eth0 up")

        wires, plug = stack.enter_context(Processes(folder)), folder / "plug"
        # Both programs stop when their input ends.
        endless = [*_inside(hub), "sh", "-c", 'sleep infinity | "$@"', "-"]
        wires.launch("switch", *endless, "vde_switch", "--hub", "--tap", "tap-near", "--sock", plug)
        wait_until((plug / "ctl").exists, "vde_switch")
        faults = ("-d", delay_ms, "-l", loss_percent)
        wires.launch("wire", *endless, "wirefilter", "-v", f"{plug}:tap://tap-far", *faults)
        yield {host: _inside(space) for host, space in spaces.items()}


def probe(folder: Path, first: Sequence[str], other: Sequence[str]) -> tuple[float, float]:
    """Measure a round trip's median seconds, and the share of round trips that are lost."""
    with Processes(folder) as programs:
        programs.launch("echo", *first, sys.executable, "-c", _ECHO)
        wait_until(lambda: programs.log("echo"), "the echo")
        seconds, lost = subprocess.check_output([*other, sys.executable, "-c", _PROBE]).split()
    return float(seconds), float(lost)


@contextmanager
def _namespace(label: str) -> Iterator[str]:
    name = f"camdot-{os.getpid()}-{label}"
    subprocess.run(["ip", "netns", "add", name], check=True)
    try:
        _ip(name, "link set lo up")
        yield name
    finally:
        subprocess.run(["ip", "netns", "delete", name], check=True)


def _ip(namespace: str, *commands: str) -> None:
    for command in commands:
        subprocess.run(["ip", "-n", namespace, *command.split()], check=True)


def _inside(namespace: str) -> list[str]:
    return ["ip", "netns", "exec", namespace]
