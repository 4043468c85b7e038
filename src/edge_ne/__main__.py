"""`edge-ne`, and `python -m edge_ne`.

The command line's libraries take 14 MB, which a daemon would hold for months. So once `serve` has read its
options it runs the same command again in the same process, and finds them in the environment.
"""

import io
import logging
import os
import sys
from collections.abc import Callable
from typing import NoReturn

from threadpoolctl import threadpool_limits

from edge_ne.trainer.core.errors import EdgeNeError

_ORDERS = "_EDGE_NE_ORDERS"


def main() -> None:
    if orders := os.environ.pop(_ORDERS, None):
        from edge_ne.edge.app.serve import serve

        run(lambda: serve(orders))
    else:
        from edge_ne.cli import app

        run(lambda: app(obj=_start_again))


def run(command: Callable[[], object]) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.basicConfig(format="%(message)s")
    # The large products run on ONNX Runtime. After each small one, NumPy's extra threads would only spin.
    threadpool_limits(1, "blas")
    try:
        command()
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except EdgeNeError as error:
        _fail(str(error))


def _start_again(orders: str) -> NoReturn:
    os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], os.environ | {_ORDERS: orders})


def _fail(message: str) -> NoReturn:
    print(f"error: {message}", file=sys.stderr)
    sys.exit(1)


if __name__ == "__main__":
    main()
