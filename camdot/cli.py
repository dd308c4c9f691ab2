"""The `camdot` command."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version

from camdot.common.errors import CamdotError

# Each module has `register(commands)`, which adds its parsers with `set_defaults(run=...)`.
_COMMAND_MODULES = (
    "simulate",
    "predict",
    "refine",
    "provision",
    "server",
    "client",
    "request",
    "status",
    "inspect",
    "experiment",
)
_INTERRUPTED = 130


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="camdot", description="Label your data with what partner sites know about theirs."
    )
    parser.add_argument("--version", action="version", version=f"camdot {version('camdot')}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in _COMMAND_MODULES:
        import_module(f"camdot.commands.{name}").register(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    # Users' text may hold letters that the terminal's encoding lacks.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = build_parser().parse_args(argv)
    try:
        arguments.run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would complain again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (CamdotError, OSError) as error:
        print(f"camdot: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return _INTERRUPTED
    return 0
