"""The `sayso` command."""

import atexit
import gc
import sys

BLOCK = 2
"""The only exit status that Claude Code takes for a no. After any other failure of a hook, the tool runs."""


def main() -> None:
    # Objects die with their request or are kept, so the collector finds few.
    gc.set_threshold(30_000)
    # Otherwise Python takes every imported class apart as it exits, which is a sixth of a short command.
    atexit.register(gc.freeze)
    try:
        from sayso_bot.cli import app

        app(prog_name="sayso")
    except Exception as error:
        if sys.argv[1:2] == ["hook"]:
            print(f"Not run, because Sayso's hook could not start ({type(error).__name__}).", file=sys.stderr)
            sys.exit(BLOCK)
        if not isinstance(error, ModuleNotFoundError):
            raise
        sys.exit(
            f"This command needs {error.name}, which the client does not bring. "
            "In Sayso's checkout, run:\n\n    pip install '.[bot]'\n\n"
            "or, from a wheel or a git URL: pip install 'sayso[bot] @ URL'"
        )


if __name__ == "__main__":
    main()
