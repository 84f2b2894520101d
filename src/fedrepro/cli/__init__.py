"""Runs the command line. `options.py` declares each command, and `commands.py` carries it out.

May import all the other folders.
"""

import sys
from argparse import Namespace

from fedrepro.cli.forwarding import separated, with_settings_bound
from fedrepro.cli.options import build_parser
from fedrepro.errors import InputError

INTERRUPTED = 130
"""A shell gives this exit status for Ctrl-C."""


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        args = parse(sys.argv[1:])
        args.action(args)
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)


def parse(words: list[str]) -> Namespace:
    """Parse a command line. `run` and `fetch` keep the words that are not ours for Snakemake."""
    if not words or words[0] not in ("run", "fetch"):
        return build_parser().parse_args(with_settings_bound(words))
    line = separated(words)
    args = build_parser().parse_args(with_settings_bound(line.ours))
    args.targets = line.targets
    args.snakemake_options = line.snakemake_options
    return args
