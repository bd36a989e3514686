"""Builds a function's bundle: the core, one cloud's package and that cloud's locked SDK."""

import argparse
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from tagfollow.errors import CloudError
from tagfollow_cli.text import say

from .files import ROOT
from .programs import UV, run, scratch

PYTHON = "3.13"
# At the top of a package. No function imports them.
COMMAND_ONLY = ("provider.py", "scopes.py", "monitor.py", "targets.py")


class Recipe(NamedTuple):
    package: str
    lock: Path
    architecture: str
    libraries: str
    """Where in the bundle the host looks for installed packages."""
    root_files: tuple[str, ...] = ()


RECIPES = {
    "aws": Recipe("tagfollow_aws", ROOT / "aws_lambda/requirements.txt", "aarch64", "."),
    "azure": Recipe(
        "tagfollow_azure",
        ROOT / "azure_function/requirements.txt",
        "x86_64",
        ".python_packages/lib/site-packages",
        ("function_app.py", "host.json"),
    ),
}


def build(cloud: str, output: Path, policy: bytes | None = None, architecture: str = "") -> None:
    """Writes the bundle as a zip file."""
    say("Building the function's code.")
    with scratch() as folder:
        stage(RECIPES[cloud], folder, policy, architecture)
        output.parent.mkdir(parents=True, exist_ok=True)
        write_zip(folder, output)


def stage(recipe: Recipe, folder: Path, policy: bytes | None, architecture: str) -> None:
    if policy is not None:
        (folder / "policy.toml").write_bytes(policy)
    install(recipe.lock, architecture or recipe.architecture, folder / recipe.libraries)
    for package in ("tagfollow", recipe.package):
        copy_package(source_of(package), folder / package)
    drop_unnamed_services(folder / recipe.libraries, folder / recipe.package)
    for name in recipe.root_files:
        shutil.copyfile(ROOT / name, folder / name)
    precompile(folder)
    for path in folder.rglob("*"):  # The function runs as another user, whatever the builder's umask.
        path.chmod(0o755 if path.is_dir() else 0o644)


def source_of(package: str) -> Path:
    spec = find_spec(package)
    assert spec and spec.origin
    return Path(spec.origin).parent


def copy_package(package: Path, destination: Path) -> None:
    def left_out(parent: str, names: list[str]) -> list[str]:
        command_only = COMMAND_ONLY if Path(parent) == package else ()
        return [name for name in names if name in command_only or name == "__pycache__" or name.startswith(".")]

    shutil.copytree(package, destination, ignore=left_out)


def install(lock: Path, architecture: str, folder: Path) -> None:
    uv = [*UV, "pip", "install", "--quiet", "--python", sys.executable]
    platform = ["--python-version", PYTHON, "--python-platform", f"{architecture}-manylinux_2_28"]
    locked = ["--requirements", str(lock), "--require-hashes", "--no-deps", "--only-binary", ":all:"]
    run("uv pip install", [*uv, *platform, *locked, "--link-mode", "copy", "--target", folder])
    # Scripts name the builder's Python, and RECORD holds their hashes, so both differ between checkouts.
    shutil.rmtree(folder / "bin", ignore_errors=True)
    for path in [*folder.glob("*.dist-info/RECORD"), *folder.glob(".lock")]:
        path.unlink()


def drop_unnamed_services(libraries: Path, package: Path) -> None:
    """Most of botocore is models of services, and it loads one only for a client that is asked for by name."""
    source = "".join(path.read_text(encoding="utf-8") for path in package.rglob("*.py"))
    for model in list(libraries.glob("botocore/data/*")):
        if model.is_dir() and f'"{model.name}"' not in source:
            shutil.rmtree(model)


def precompile(folder: Path) -> None:
    """A function's disk is read-only, so without this every cold start compiles the SDK again."""
    if not (python := functions_python()):
        say(f"No Python {PYTHON} was found, so this bundle has no bytecode and will start more slowly.")
        return
    # Hashes, because a zip does not keep the times that bytecode is otherwise checked against.
    options = ["-q", "-f", "--invalidation-mode", "checked-hash", "-s", str(folder)]
    run("python -m compileall", [python, "-I", "-m", "compileall", *options, folder])


def functions_python() -> str:
    """The path of a Python of the functions' version, or nothing."""
    if sys.version.startswith(f"{PYTHON}."):
        return sys.executable
    find = [*UV, "python", "find", "--no-project", "--system", PYTHON]
    return subprocess.run(
        find, env=os.environ | {"PYENV_VERSION": PYTHON}, capture_output=True, text=True
    ).stdout.strip()


def write_zip(folder: Path, output: Path) -> None:
    """The same files give the same bytes, so Terraform sees a change only when there is one."""
    with ZipFile(output, "w") as archive:
        for path in sorted(filter(Path.is_file, folder.rglob("*"))):
            entry = ZipInfo(path.relative_to(folder).as_posix())
            entry.external_attr = path.stat().st_mode << 16
            archive.writestr(entry, path.read_bytes(), ZIP_DEFLATED)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cloud", choices=RECIPES)
    parser.add_argument("output", type=Path, help="a .zip file, or a folder to fill")
    parser.add_argument("--policy", default="", help="a file to include as policy.toml")
    parser.add_argument("--architecture", choices=["aarch64", "x86_64"], help="default: the deployed one")
    arguments = parser.parse_args()
    cloud, output, architecture = arguments.cloud, arguments.output, arguments.architecture
    if arguments.policy and not Path(arguments.policy).is_file():
        parser.error(f"the policy {arguments.policy} is not a file; a relative path starts at {Path.cwd()}")
    policy = Path(arguments.policy).read_bytes() if arguments.policy else None
    if output.suffix == ".zip":
        build(cloud, output, policy, architecture)
        return
    with scratch() as scratch_folder:
        (folder := scratch_folder / "bundle").mkdir()
        stage(RECIPES[cloud], folder, policy, architecture)
        shutil.copytree(folder, output, dirs_exist_ok=True)


if __name__ == "__main__":
    try:
        main()
    except CloudError as error:
        sys.exit(error.message)
