"""The `demo` command. The local clouds are an optional extra, so they are imported only when it runs."""

import click

from tagfollow.errors import BadInput


@click.command()
@click.pass_context
def demo(context: click.Context) -> None:
    """Run both functions against simulated local clouds. It needs no account."""
    try:
        from tagfollow_cli.demo import run
    except ModuleNotFoundError as error:
        raise BadInput(
            f"the demo needs {error.name}; install tagfollow with its extra: pip install '.[demo]'"
        ) from None
    run(context.find_root().command)
