"""The source of ours that goes into a bundle, without building one."""

from functools import cache

from tagfollow.deploy.bundle import copy_package
from tagfollow.deploy.programs import temporary_folder


@cache
def bundled_source(package):
    """Return the text of each of the package's bundled modules, by the module's name."""
    with temporary_folder() as folder:
        copy_package(package, folder)
        paths = {path: path.relative_to(folder).with_suffix("").parts for path in folder.rglob("*.py")}
        return {".".join(parts).removesuffix(".__init__"): path.read_text() for path, parts in paths.items()}
