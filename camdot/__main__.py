"""`python -m camdot`."""

from camdot.cli import program

raise SystemExit(program())
