"""The deployment benchmarks: `python -m camdot.simulations.deployment NAME`."""

import argparse
import tempfile
from pathlib import Path

from camdot.common.errors import CamdotError
from camdot.simulations.benchmarks import deployment as benchmarks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(metavar="NAME", required=True)
    for benchmark in (benchmarks.stock, benchmarks.network):
        command = commands.add_parser(benchmark.__name__, help=benchmark.__doc__)
        command.add_argument("sites", nargs="+", type=Path, help="data files, the target's first")
        command.set_defaults(benchmark=benchmark)
    command = commands.add_parser("upload", help=benchmarks.upload.__doc__)
    command.set_defaults(benchmark=benchmarks.upload)
    arguments = parser.parse_args()
    data = [{p.stem: p.absolute() for p in arguments.sites}] if "sites" in arguments else []
    with tempfile.TemporaryDirectory() as folder:
        try:
            figures = arguments.benchmark(Path(folder), *data)
        except CamdotError as error:
            parser.exit(1, f"error: {error}\n")
    for name, figure in figures.items():
        print(f"{name}: {figure}")


main()
