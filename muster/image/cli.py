"""The `muster image` command."""

import importlib.util
import sys
from pathlib import Path
from typing import Annotated

import typer

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.printable import printable_lines
from muster.image.build import build as build_image
from muster.image.errors import ImageError
from muster.image.oci import checked_name

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.callback()
def image() -> None:
    """Muster's container image: one for every service."""


@app.command()
def build(
    tag: Annotated[str, typer.Option("--tag", "-t", metavar="HOST/PATH:TAG", help="The image's name.")],
    output: Annotated[Path, typer.Option("--output", "-o", dir_okay=False, help="The archive.")] = Path("muster.tar"),
    label: Annotated[list[str] | None, typer.Option(metavar="KEY=VALUE", help="Repeatable.")] = None,
) -> None:
    """Write the image as an OCI archive, and print its digest. Needs no daemon and no root."""
    name, labels = checked_name(tag), dict(map(_label, label or []))
    if not output.parent.is_dir():
        raise ImageError(f"--output: there is no folder {output.parent}. Create it first.")
    if output.exists() and not output.is_file():
        raise ImageError(f"--output: {output} is not a regular file. Name one.")
    if not importlib.util.find_spec("rattler"):
        raise ImageError("it needs more packages: pip install 'muster-agones[sandbox]'")
    print(build_image(name, output, labels))


def _label(text: str) -> tuple[str, str]:
    key, separator, value = text.partition("=")
    if not key or not separator:
        raise ImageError(f"--label: write {text[:80]!r} as KEY=VALUE.")
    return key, value


def main(argv: list[str]) -> None:
    try:
        app(argv, prog_name="muster image")
    except (ImageError, OSError) as error:
        print(printable_lines(f"muster image: {error}"), file=sys.stderr)
        sys.exit(1)
