"""Running sam, az and uv."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tagfollow.errors import BadInput, CloudError

UV = (sys.executable, "-m", "uv", "--system-certs")


def run(
    what: str, command: Sequence[str | Path], variables: Mapping[str, str] = {}, folder: Path | None = None
) -> None:
    """The program's own output is the progress report, so it goes to stderr."""
    if subprocess.run(command, env=os.environ | dict(variables), cwd=folder, stdout=2).returncode:
        raise CloudError(f"{what.split()[0]}-failed", f"`{what}` failed; its own message is above.")


def az(*arguments: str, absent: str = "") -> Any:
    """The JSON that the Azure CLI prints, or None if it fails with the error code `absent`."""
    if not (program := shutil.which("az")):
        raise BadInput("az is not on the PATH; install the Azure CLI and run `az login`")
    done = subprocess.run([program, *arguments, "--output", "json"], capture_output=True, text=True)
    if not done.returncode:
        return json.loads(done.stdout or "null")
    if absent and absent in done.stderr:
        return None
    raise CloudError("az-failed", " ".join(done.stderr.split()))


@contextmanager
def scratch() -> Iterator[Path]:
    with TemporaryDirectory(prefix="tagfollow-") as folder:
        yield Path(folder)
