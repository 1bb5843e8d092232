"""`textgen serve`."""

import threading

import click

from textgen.cli.errors import ErrorReportingCommand
from textgen.cli.output import write_note, write_text
from textgen.errors import import_extra


@click.command(
    cls=ErrorReportingCommand, examples=["textgen serve", "textgen serve --port 8400 --no-browser"]
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8357,
    show_default=True,
    metavar="N",
    help="The port to listen on.",
)
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    metavar="H",
    help="The address to listen on. Unless it is a loopback address, clients need a token, which "
    "is read from TEXTGEN_TOKEN or generated.",
)
@click.option("--no-browser", is_flag=True, help="Do not open the page in a browser.")
def command(port: int, host: str, no_browser: bool) -> None:
    """Serve a page for training, writing and classifying, and an OpenAI-compatible API."""
    import webbrowser

    server = import_extra("textgen.server.http_server", "web").Server(host, port)
    write_text(f"textgen is at {server.page_url}")
    write_note(
        f"The API is at {server.url}/v1. Ctrl-C stops the server, but not its training jobs."
    )
    if server.token:
        write_note("The API key is the token in the page's URL. Connections are not encrypted.")
    if not no_browser:
        # With some browsers, `webbrowser.open` blocks until the browser is closed.
        threading.Thread(target=webbrowser.open, args=[server.page_url], daemon=True).start()
    server.run()
