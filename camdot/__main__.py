"""`python -m camdot`."""

from camdot.cli import main

raise SystemExit(main())
