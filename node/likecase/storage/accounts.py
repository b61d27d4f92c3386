"""The console's users, sessions and tokens. Only hashes of the secrets are stored."""

from dataclasses import dataclass
from typing import Literal

from likecase.storage.database import Database
from likecase.storage.table import Table

TABLES = (
    Table(
        name="users",
        columns="name TEXT PRIMARY KEY COLLATE NOCASE, role TEXT NOT NULL, password_hash TEXT NOT NULL",
        removed_by={},  # It names no patient.
    ),
    Table(
        name="credentials",
        columns="""
            digest TEXT PRIMARY KEY, user TEXT NOT NULL COLLATE NOCASE REFERENCES users ON DELETE CASCADE,
            kind TEXT NOT NULL,          -- session or token
            created REAL NOT NULL, used REAL NOT NULL
        """,
        removed_by={},  # It names no patient.
    ),
)

Role = Literal["admin", "radiologist"]
CredentialKind = Literal["session", "token"]


@dataclass(frozen=True)
class User:
    name: str
    role: Role


@dataclass(frozen=True)
class Credential:
    """A session or a token, with its user."""

    name: str
    role: Role
    created: float
    used: float


def users(database: Database) -> list[User]:
    return database.select(User, "SELECT name, role FROM users ORDER BY name")


def find_user(database: Database, name: str) -> User | None:
    return next(iter(database.select(User, "SELECT name, role FROM users WHERE name = ?", name)), None)


def add_user(database: Database, user: User, password_hash: str) -> None:
    database.insert("users", name=user.name, role=user.role, password_hash=password_hash)


def remove_user(database: Database, name: str) -> None:
    """Delete a user, with her sessions and her token."""
    database.run("DELETE FROM users WHERE name = ?", name)


def password_hash(database: Database, name: str) -> str | None:
    return database.value("SELECT password_hash FROM users WHERE name = ?", name)


def set_password_hash(database: Database, name: str, hashed: str) -> None:
    database.run("UPDATE users SET password_hash = ? WHERE name = ?", hashed, name)


def add_credential(database: Database, digest: str, name: str, kind: CredentialKind) -> None:
    now = database.clock.now()
    database.insert("credentials", digest=digest, user=name, kind=kind, created=now, used=now)


def find_credential(database: Database, digest: str, kind: CredentialKind) -> Credential | None:
    sql = "SELECT name, role, created, used FROM credentials JOIN users ON name = user WHERE digest = ? AND kind = ?"
    return next(iter(database.select(Credential, sql, digest, kind)), None)


def has_credential(database: Database, name: str, kind: CredentialKind) -> bool:
    return bool(database.run("SELECT 1 FROM credentials WHERE user = ? AND kind = ?", name, kind))


def record_use(database: Database, digest: str) -> None:
    database.run("UPDATE credentials SET used = ? WHERE digest = ?", database.clock.now(), digest)


def remove_credential(database: Database, digest: str) -> None:
    database.run("DELETE FROM credentials WHERE digest = ?", digest)


def remove_credentials(database: Database, name: str, kind: CredentialKind) -> None:
    database.run("DELETE FROM credentials WHERE user = ? AND kind = ?", name, kind)


def remove_sessions_before(database: Database, cutoff: float) -> None:
    database.run("DELETE FROM credentials WHERE kind = 'session' AND created < ?", cutoff)
