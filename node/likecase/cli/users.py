"""`likecase user`: who may use the console. Changes apply at once, and are audited."""

import sys
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from likecase.cli.context import open_home, user
from likecase.cli.output import print_table, say, warn

if TYPE_CHECKING:
    from likecase.console.accounts import Accounts
    from likecase.pipeline.home import Home

app = typer.Typer(help="Manage who may use the console and its API.")

Name = Annotated[str, typer.Argument(metavar="NAME", show_default=False)]
FromStdin = Annotated[bool, typer.Option("--password-stdin", help="Read the password from standard input.")]


@app.command()
def add(
    context: typer.Context,
    name: Name,
    role: Annotated[Literal["admin", "radiologist"], typer.Option(help="An admin also runs the node.")] = "radiologist",
    password_stdin: FromStdin = False,
) -> None:
    """Add a user."""
    home, accounts = _open(context)
    accounts.check_free(name)
    accounts.add(name, role, _password(password_stdin))
    home.audit("user added", user(), user=name, role=role)
    say(f"Added {name} as {role}.")


@app.command()
def remove(context: typer.Context, name: Name) -> None:
    """Remove a user, with her sessions and her token."""
    home, accounts = _open(context)
    accounts.remove(accounts.require(name))
    home.audit("user removed", user(), user=name)
    say(f"Removed {name}.")


@app.command("list")
def list_users(context: typer.Context) -> None:
    """List the users."""
    _, accounts = _open(context)
    if rows := [(one.name, one.role, "yes" if accounts.has_token(one) else "no") for one in accounts.users()]:
        print_table(("Name", "Role", "Token"), rows)
    else:
        say("There are no users yet: add one with `likecase user add NAME --role admin`.")


@app.command()
def password(context: typer.Context, name: Name, password_stdin: FromStdin = False) -> None:
    """Set a user's password, and end her sessions and her token."""
    home, accounts = _open(context)
    accounts.set_password(accounts.require(name), _password(password_stdin))
    home.audit("password changed", user(), user=name)
    say(f"Changed the password of {name}. Her sessions and any token have ended.")


@app.command()
def token(
    context: typer.Context,
    name: Name,
    revoke: Annotated[bool, typer.Option("--revoke", help="End the user's token, and make no new one.")] = False,
) -> None:
    """Print a new API token for a user. It replaces her earlier one."""
    home, accounts = _open(context)
    if revoke:
        accounts.revoke(accounts.require(name), "token")
        say(f"{name} has no token now.")
    else:
        print(accounts.new_token(accounts.require(name)))
        warn("This token is shown only once. Send it as `Authorization: Bearer TOKEN`.")
    home.audit("token revoked" if revoke else "token made", user(), user=name)


def _open(context: typer.Context) -> tuple["Home", "Accounts"]:
    from likecase.console.accounts import Accounts

    home = open_home(context)
    return home, Accounts(home.database)


def _password(from_stdin: bool) -> str:
    if from_stdin:
        return sys.stdin.readline().removeprefix("\ufeff").rstrip("\r\n")
    return typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True)
