import sys
from contextlib import suppress

import click

from labelcost.cli import options
from labelcost.cli.paths import check_exists
from labelcost.cli.printing import flush_or_silence, note
from labelcost.core.errors import import_extra


@click.command(cls=options.Command, short_help="Serve a model over HTTP.")
@click.argument("model")
@click.option("--host", default="127.0.0.1", metavar="ADDRESS", help="The address to listen on.  [default: 127.0.0.1]")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8000,
    metavar="N",
    help="The port to listen on. 0 picks a free port.  [default: 8000]",
)
@click.option(
    "--workers",
    type=click.IntRange(1, 256),
    default=1,
    metavar="N",
    help="The number of processes that predict.  [default: 1]",
)
@click.option("--cost", metavar="COST", help=f"{options.COST_HELP} The model's other saved settings still apply.")
@click.option(
    "--timeout",
    type=click.FloatRange(0.001, 86400),
    default=10.0,
    metavar="SECONDS",
    help="Stop a request that computes for longer than this.  [default: 10]",
)
@click.option("--no-token", is_flag=True, help="Serve other machines without asking for a token.")
def serve(model: str, host: str, port: int, workers: int, cost: str | None, timeout: float, no_token: bool) -> None:
    """Answer POST /predict over HTTP, and reload MODEL when the file is replaced.

    To require a bearer token, put it in the environment variable LABELCOST_TOKEN. A --host that other
    machines can reach needs a token, or else --no-token.
    """
    for module in "starlette", "uvicorn", "httptools", "prometheus_client":
        import_extra(module, "serve", "labelcost serve")
    from labelcost.costs import get_overlay
    from labelcost.serving import server

    check_exists(model)
    server.serve(model, None if cost is None else get_overlay(cost), host, port, workers, timeout, _log, no_token)
    flush_or_silence(sys.stderr)  # Lines of the log may still be waiting for room on the disk.


def _log(message: str) -> None:
    """A full disk under the log must not end the service."""
    with suppress(OSError):
        note(message)
