"""The `sayso` command."""

import sys


def main() -> None:
    from sayso_bot.cli import app

    try:
        app(prog_name="sayso")
    except ModuleNotFoundError as error:
        extra = "mcp" if (error.name or "").startswith("mcp") else "bot"
        sys.exit(
            f"This command needs {error.name}, which the client does not bring. "
            f"In Sayso's checkout, run:\n\n    pip install '.[{extra}]'\n"
        )


if __name__ == "__main__":
    main()
