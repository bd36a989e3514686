"""Running other programs, and finding the templates and lock files that they are given."""

import os
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from tagfollow.errors import CloudError

# A wheel carries the templates and lock files in `packaged`, at the same relative paths as a checkout.
_PACKAGED = Path(__file__).with_name("packaged")
ROOT = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).resolve().parents[3]
UV = (sys.executable, "-m", "uv", "--system-certs")


def run(name: str, command: Sequence[str | Path], variables: Mapping[str, str] = {}, cwd: Path | None = None) -> None:
    """Run a program, and raise if it fails. Its output is a progress report, so all of it goes to stderr."""
    if subprocess.run(command, env=os.environ | dict(variables), cwd=cwd, stdout=2).returncode:
        raise CloudError(f"{name.split()[0]}-failed", f"`{name}` failed; its own message is above.")


@contextmanager
def temporary_folder() -> Iterator[Path]:
    with TemporaryDirectory(prefix="tagfollow-") as folder:
        yield Path(folder)
