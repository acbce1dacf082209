"""`sayso hook claude` and `sayso mcp`: the gate, for hosts that run a command.

Neither reads `.env`: the agent behind the gate may be able to write there.
"""

import os
import re
import signal
import sys
from collections.abc import Callable
from string import Template
from typing import Annotated, Any
from urllib.parse import urlsplit

import typer

from sayso_bot.cli import shell
from sayso_bot.cli.options import Author, ExpiresIn, Reviewers

app = typer.Typer()
hook = typer.Typer(help="Ask before a coding agent uses a tool.", no_args_is_help=True)
app.add_typer(hook, name="hook")

BLOCK = 2
"""The only exit status that stops a tool in Claude Code."""
STOPS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGALRM", "SIGUSR1", "SIGUSR2")

GateName = Annotated[str | None, typer.Option(help="A gate in the gates file; the tool's name by default.")]
Editable = Annotated[
    list[str] | None, typer.Option(help="An argument that a reviewer may change; may be repeated.")
]
Reveal = Annotated[
    list[str] | None, typer.Option(help="An argument to show although it looks secret; may be repeated.")
]


def _given(**options: Any) -> Any:
    return {name: value for name, value in options.items() if value}


@hook.command()
def claude(
    wait: Annotated[str, typer.Option(help="Deny after this long. Keep it under the hook's timeout.")] = "9m",
    author: Author = None,
    reviewer: Reviewers = None,
    gate: GateName = None,
    editable: Editable = None,
    reveal: Reveal = None,
) -> None:
    """Claude Code's PreToolUse hook. Anything but an approval exits 2, which blocks the tool."""
    status = BLOCK
    try:
        _answer_claude(wait, author, _given(reviewers=reviewer, gate=gate, editable=editable, reveal=reveal))
        status = 0
    except typer.Exit:
        pass
    except KeyboardInterrupt:
        shell.fail("Not run, because the hook was stopped before there was a decision.")
    except BaseException as error:
        cause = error if isinstance(error, ValueError | ImportError) else type(error).__name__
        shell.fail(f"Not run, because the hook failed: {cause}")
    finally:
        # Whatever else goes wrong, such as a second signal or a closed pipe, this status stands.
        os._exit(status)


def _answer_claude(wait: str, author: str | None, options: Any) -> None:
    for name in STOPS:
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.default_int_handler)

    from sayso import AsyncSayso, address
    from sayso.background import run
    from sayso.integrations.claude import Hook
    from sayso.integrations.claude_claims import ClaimFiles
    from sayso_core import exact_json
    from sayso_core.model import seconds

    try:
        seconds(wait)
    except ValueError as error:
        raise ValueError(f"--wait: {error}") from None
    callback = Hook(AsyncSayso(author=author), wait, **options)
    callback.claims = ClaimFiles(address.data_dir() / "claims")
    if hasattr(signal, "alarm"):
        # For a hang that the callback's own deadline does not cover, such as input that never ends.
        signal.alarm(int(callback.wait) + 4)
    try:
        event = exact_json.read(sys.stdin.buffer.read(), floats=True)
    except ValueError as error:
        raise ValueError(f"standard input is not the JSON that Claude Code sends ({error})") from None
    answer = run(callback(event))
    verdict = answer.get("hookSpecificOutput")
    if verdict and verdict["permissionDecision"] != "allow":
        shell.fail(verdict["permissionDecisionReason"])
    typer.echo(exact_json.write(answer))


@app.command(context_settings={"allow_interspersed_args": False})
def mcp(
    command: Annotated[
        list[str], typer.Argument(metavar="URL | -- COMMAND…", help="The MCP server, or what starts it.")
    ],
    free: Annotated[
        list[str] | None, typer.Option(help="A tool that needs no approval; may be repeated.")
    ] = None,
    trust_read_only: Annotated[
        bool, typer.Option("--trust-read-only", help="Free the tools that the server calls read-only.")
    ] = False,
    header: Annotated[
        list[str] | None,
        typer.Option(help="For a URL, such as 'Authorization: Bearer $TOKEN'; may be repeated."),
    ] = None,
    name: Annotated[str | None, typer.Option(help="The server's name on cards.")] = None,
    author: Author = None,
    reviewer: Reviewers = None,
    gate: GateName = None,
    editable: Editable = None,
    reveal: Reveal = None,
    expires_in: ExpiresIn = None,
) -> None:
    """Put an MCP server behind the gate.

    Each tool call waits for an approval.

    For a URL, the proxy obeys HTTPS_PROXY, follows no redirect and never sends a call twice. It exits if
    the server ends the session, so that the host can start it again.
    """
    import asyncio

    from sayso import AsyncSayso
    from sayso.integrations.calls import Approvals
    from sayso.integrations.mcp.proxy import serve
    from sayso.options import draft
    from sayso.session import mint

    try:
        short_name, connect = _server(command, header or [])
        run = {"id": f"mcp-{mint()[:12]}", "workflow": name or short_name}
        options = _given(reviewers=reviewer, gate=gate, expires_in=expires_in, run=run, server=name)
        client = AsyncSayso(author=author)
        # A mistake in the options shows now, rather than at every call.
        draft("A tool call", None, options, client.author)
        approvals = Approvals(client, options | _given(editable=editable, reveal=reveal))
        status = asyncio.run(serve(connect, approvals, run["id"], free or (), trust_read_only))
    except ValueError as error:
        shell.fail(error, 2)
    except OSError as error:
        shell.fail(f"{command[0]} could not be run: {error.strerror}. Check the command after --.", 2)
    raise typer.Exit(status)


def _server(command: list[str], headers: list[str]) -> tuple[str, Callable[[Any], Any]]:
    """The server's name, without the arguments or the path that may hold a password, and its opener."""
    if not command[0].lower().startswith(("http://", "https://")):
        from sayso.integrations.mcp.local import LocalServer

        if headers:
            raise ValueError("--header is for a server that has a URL; give a command its settings in env")
        return os.path.basename(command[0]), lambda tools: LocalServer(command)
    from sayso.integrations.mcp.remote import RemoteServer

    if len(command) > 1:
        raise ValueError("the URL comes last; put the options before it")
    url = urlsplit(command[0])
    if not url.hostname or url.port == 0:
        raise ValueError("the URL has no host; write it as https://HOST/PATH")
    given = dict(map(_header, headers))
    return url.hostname, lambda tools: RemoteServer(command[0], given, tools)


def _header(text: str) -> tuple[str, str]:
    """A header's name and value. Variables are filled in here, so that no command line holds the secret."""
    try:
        found = re.fullmatch(r"([\w-]+): *([^\r\n]*)", Template(text).substitute(os.environ), re.ASCII)
    except KeyError as missing:
        raise ValueError(f"--header: the variable {missing.args[0]} is not set") from None
    except ValueError:
        found = None
    if not found:
        raise ValueError("--header: write it on one line as 'Name: value', with $$ for a dollar sign")
    return found[1], found[2]
