"""The entry point, and the exit status of each outcome."""

import gc
import io
import os
import signal
import sys
from collections.abc import Sequence

from . import status


def run() -> None:
    # The library keeps BLAS on one thread, so starting its thread pools would be wasted time.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    # Imports make many lasting objects; combing through them costs a fifth of a short run.
    gc.set_threshold(500_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # A batch system ends a job with this signal; exiting in order removes drafts and workers.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    outcome = main()
    gc.freeze()
    sys.exit(outcome)


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        return _dispatch(arguments)
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return status.INTERRUPTED


def _dispatch(arguments: Sequence[str] | None) -> int:
    import argparse

    import freeform

    from . import (
        challenge,
        convert,
        export,
        figures,
        joint,
        measure,
        model,
        neural,
        results,
        trials,
    )

    parser = argparse.ArgumentParser(
        prog="freeform", description=freeform.__doc__, suggest_on_error=True
    )
    parser.add_argument("--version", action="version", version=f"freeform {freeform.__version__}")
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    modules = model, joint, convert, measure, results, figures, export, trials, challenge, neural
    for module in modules:
        module.register(commands)
    options = parser.parse_args(arguments)
    try:
        return int(options.command(options))
    except freeform.FreeformError as error:
        return status.report(error)
    except OSError as error:
        # Standard output is closed or full, and Python would fail again to flush it on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            return status.PIPE_CLOSED
        return status.report(freeform.InputError(f"freeform: {error}"))
