"""Flags that several services take."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from muster.service.logs import Level

Kubeconfig = Annotated[Path | None, typer.Option(help="By default $KUBECONFIG, else the Pod's service account.")]
Address = Annotated[str, typer.Option(help="The address to listen on.")]
HealthPort = Annotated[int, typer.Option(min=0, max=65535, help="Serves /live and /ready.")]
LogLevel = Annotated[Level, typer.Option(case_sensitive=False, help="The least severe level to log.")]
SystemNamespace = Annotated[str, typer.Option(help="The namespace of the Lease that elects a leader.")]


def run_command(name: str, command: Callable[..., None], arguments: list[str]) -> None:
    app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
    app.command()(command)
    app(arguments, prog_name=f"muster {name}")
