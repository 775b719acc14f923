"""`make dist`: build the collection's tarball, with its changelog and the address of its repository."""

import argparse
import shutil
import subprocess
import sys
import tempfile
from fnmatch import fnmatch
from pathlib import Path
from urllib.parse import urlsplit

import yaml

ROOT = Path(__file__).resolve().parents[2]


def stage(copy: Path, repository: str = "") -> None:
    """Make the collection as it is released. This works on a copy, because a release consumes the fragments."""
    galaxy = yaml.safe_load((ROOT / "galaxy.yml").read_text())

    def left_out(folder: str, names: list[str]) -> list[str]:
        patterns = galaxy["build_ignore"] if Path(folder) == ROOT else ["__pycache__"]
        return [name for name in names if any(fnmatch(name, pattern) for pattern in patterns)]

    shutil.copytree(ROOT, copy, ignore=left_out)
    if repository:
        (copy / "galaxy.yml").write_text(yaml.safe_dump(galaxy | {"repository": repository}, explicit_start=True))
    _run(copy, "antsibull-changelog", "lint")
    _run(copy, "antsibull-changelog", "release")
    (copy / "changelogs/.plugin-cache.yaml").unlink()


def _run(folder: Path, *argv: str | Path) -> None:
    if subprocess.run(argv, cwd=folder, stdin=subprocess.DEVNULL).returncode:
        sys.exit(f"{argv[0]} {argv[1]} failed.")


def _web_address(text: str) -> str:
    parts = urlsplit(text)
    if text and (parts.scheme not in ("http", "https") or not parts.hostname or text.split() != [text]):
        raise argparse.ArgumentTypeError("give the repository's web address, which starts with https://")
    if "@" in parts.netloc:
        raise argparse.ArgumentTypeError("the address will be published, so it must hold no user name or password")
    return text


def main() -> None:
    parser = argparse.ArgumentParser(prog="make dist")
    parser.add_argument("folder", type=Path, metavar="DIST")
    parser.add_argument("repository", type=_web_address, metavar="REPOSITORY")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="muster-dist-") as temporary:
        copy = Path(temporary, "ansible_collections/muster/agones")
        stage(copy, options.repository)
        _run(copy, "ansible-galaxy", "collection", "build", "--force", "--output-path", options.folder.absolute())
    if not options.repository:
        print(
            "This tarball installs, but Galaxy would refuse it, because it names no repository.\n"
            "To publish it, run: make dist REPOSITORY=ADDRESS",
            file=sys.stderr,
        )


if __name__ == "__main__":
    main()
