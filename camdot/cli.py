"""The `camdot` command."""

import argparse
import atexit
import gc
import io
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from threading import current_thread, main_thread

from camdot.common.errors import CamdotError, describe, is_out_of_memory
from camdot.common.sparing import start_sparing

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
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def build_parser() -> argparse.ArgumentParser:
    # Slow enough to be interrupted, so it waits until `main` is ready for that.
    from importlib.metadata import version

    parser = argparse.ArgumentParser(
        prog="camdot", description="Label your data with what partner sites know about theirs."
    )
    parser.add_argument("--version", action="version", version=f"camdot {version('camdot')}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in _COMMAND_MODULES:
        import_module(f"camdot.commands.{name}").register(commands)
    return parser


def program() -> int:
    """`main`, in a process of its own."""
    start_sparing()
    # Importing makes a million objects and no garbage, and the collector would keep visiting them.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    ended: list[int] = []
    # Registered first, this runs after every other handler. Unloading torch would take longer.
    atexit.register(_leave, ended)
    ended.append(main())
    return ended[0]


def _leave(ended: list[int]) -> None:
    with suppress(OSError):
        for status in ended:
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(status)


def main(argv: Sequence[str] | None = None) -> int:
    # Users' text may hold letters that the terminal's encoding lacks.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    with _noting_interrupts() as interrupts:
        try:
            arguments = build_parser().parse_args(argv)
            arguments.run(arguments)
            sys.stdout.flush()
        except BrokenPipeError:
            # The reader, such as `head`, has had enough. Python would complain again as it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 1
        except (Exception, KeyboardInterrupt) as error:
            if interrupts or isinstance(error, KeyboardInterrupt):
                return _INTERRUPTED
            if not (isinstance(error, CamdotError | OSError) or is_out_of_memory(error)):
                raise
            print(f"camdot: error: {describe(error)}", file=sys.stderr)
            return 1
    return 0


@contextmanager
def _noting_interrupts() -> Iterator[list[int]]:
    """A library that is interrupted while it loads may raise an error of any kind."""
    interrupts: list[int] = []

    def note(number: int, _: object) -> None:
        interrupts.append(number)
        raise KeyboardInterrupt

    before = signal.getsignal(signal.SIGINT)
    listens = before is signal.default_int_handler and current_thread() is main_thread()
    if listens:
        signal.signal(signal.SIGINT, note)
    try:
        yield interrupts
    finally:
        if listens:
            signal.signal(signal.SIGINT, before)
