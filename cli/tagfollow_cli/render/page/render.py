"""From a template to the finished file, with its style and script inside."""

import base64
import hashlib
import re
from datetime import datetime
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from tagfollow_cli.render.advice import has_pattern
from tagfollow_cli.render.groups import percent, size_text
from tagfollow_cli.text import count, plain, shown

SCRIPTS = ("data", "amounts", "folds", "choice", "export", "table", "controls")  # one module, in this order


def render(template: str, run: str, **context: object) -> str:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        finalize=_printable,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters |= {
        "counted": count,
        "number": "{:,}".format,
        "percent_of": percent,
        "shown": shown,
        "size": size_text,
        "source_hash": _source_hash,
        "with_code": _with_code,
    }
    environment.tests["nameable"] = has_pattern
    script = Markup("\n").join(_asset(f"scripts/{name}.js") for name in SCRIPTS)
    date = datetime.fromisoformat(run.partition("-")[0])  # a run's id begins with its start
    html = environment.get_template(template).render(context, date=date, style=_asset("style.css"), script=script)
    # ASCII survives whatever encoding a shell gives to redirected output.
    return html.encode("ascii", "xmlcharrefreplace").decode()


def _asset(name: str) -> Markup:
    return Markup(files(__package__).joinpath(name).read_text("ascii"))


def _printable(value: object) -> object:
    """Escaping leaves control characters in, and those can hide or reorder text."""
    return plain(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _source_hash(source: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()


def _with_code(advice: str, *tag_texts: str) -> Markup:
    """What is to be typed is set as code, unless the backticks may be a tag's own."""
    if any("`" in tag_text for tag_text in tag_texts):
        return escape(plain(advice))
    parts = re.split("`(.+?)`", plain(advice))  # every second one stood in backticks
    return Markup().join(Markup("<code>{}</code>").format(part) if n % 2 else part for n, part in enumerate(parts))
