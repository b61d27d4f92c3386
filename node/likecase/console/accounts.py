"""Users, their sessions and their API tokens. The ledger holds only hashes of the secrets."""

import hashlib
import re
import secrets
import time
import unicodedata
from dataclasses import dataclass
from typing import Literal

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from likecase.errors import LikecaseError, MissingError
from likecase.pipeline.ledger import Ledger

Role = Literal["admin", "radiologist"]
Credential = Literal["session", "token"]

SHORTEST_PASSWORD, LONGEST_PASSWORD = 12, 256
SESSION_IDLE_SECONDS, SESSION_SECONDS = 3600, 12 * 3600
_USE_NOTED_EVERY_SECONDS = 60

_hasher = PasswordHasher()


@dataclass(frozen=True)
class User:
    name: str
    role: Role


@dataclass(frozen=True)
class Accounts:
    ledger: Ledger

    def users(self) -> list[User]:
        return [User(*row) for row in self.ledger.run("SELECT name, role FROM users ORDER BY name")]

    def find(self, name: str) -> User | None:
        return next((User(*row) for row in self.ledger.run("SELECT name, role FROM users WHERE name = ?", name)), None)

    def require(self, name: str) -> User:
        if user := self.find(name):
            return user
        raise MissingError("there is no user of that name: see `likecase user list`")

    def check_free(self, name: str) -> None:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._@-]{0,63}", name):
            raise LikecaseError("a name has up to 64 letters, digits and . _ @ -, and begins with a letter or digit")
        if self.find(name):
            raise LikecaseError("a user of that name exists: change the password with `likecase user password`")

    def add(self, name: str, role: Role, password: str) -> None:
        hashed = _hash(password)
        with self.ledger.transaction():
            self.check_free(name)
            self.ledger.run("INSERT INTO users VALUES (?, ?, ?)", name, role, hashed)

    def remove(self, user: User) -> None:
        """Her sessions and her token go with her."""
        self.ledger.run("DELETE FROM users WHERE name = ?", user.name)

    def set_password(self, user: User, password: str) -> None:
        hashed = _hash(password)
        with self.ledger.transaction():
            self.ledger.run("UPDATE users SET password_hash = ? WHERE name = ?", hashed, user.name)
            self.revoke(user, "session")

    def log_in(self, name: str, password: str) -> str | None:
        """A new session's secret. An unknown name takes as long as a wrong password."""
        sql = "SELECT password_hash FROM users WHERE name = ?"
        if (hashed := self.ledger.value(sql, name)) is None:
            _hasher.hash(password)
            return None
        try:
            _hasher.verify(hashed, _normal(password))
        except VerificationError:
            return None
        with self.ledger.transaction():
            expired = time.time() - SESSION_SECONDS
            self.ledger.run("DELETE FROM credentials WHERE kind = 'session' AND created < ?", expired)
            # The password may have been changed while it was checked.
            return self._issue(name, "session") if self.ledger.value(sql, name) == hashed else None

    def log_out(self, secret: str) -> None:
        self.ledger.run("DELETE FROM credentials WHERE digest = ?", _digest(secret))

    def new_token(self, user: User) -> str:
        """It replaces the user's earlier one."""
        with self.ledger.transaction():
            self.revoke(user, "token")
            return self._issue(user.name, "token")

    def has_token(self, user: User) -> bool:
        return bool(self.ledger.run("SELECT 1 FROM credentials WHERE user = ? AND kind = 'token'", user.name))

    def revoke(self, user: User, kind: Credential) -> None:
        self.ledger.run("DELETE FROM credentials WHERE user = ? AND kind = ?", user.name, kind)

    def holder(self, secret: str, kind: Credential) -> User | None:
        sql = (
            "SELECT name, role, created, used FROM credentials JOIN users ON name = user WHERE digest = ? AND kind = ?"
        )
        if not (rows := self.ledger.run(sql, _digest(secret), kind)):
            return None
        (name, role, created, used), now = rows[0], time.time()
        if kind == "session":
            if now - created > SESSION_SECONDS or now - used > SESSION_IDLE_SECONDS:
                return None
            if now - used > _USE_NOTED_EVERY_SECONDS:
                self.ledger.run("UPDATE credentials SET used = ? WHERE digest = ?", now, _digest(secret))
        return User(name, role)

    def _issue(self, name: str, kind: Credential) -> str:
        secret, now = secrets.token_hex(32), time.time()
        self.ledger.run("INSERT INTO credentials VALUES (?, ?, ?, ?, ?)", _digest(secret), name, kind, now, now)
        return secret


def _hash(password: str) -> str:
    if not SHORTEST_PASSWORD <= len(password) <= LONGEST_PASSWORD or not password.isprintable():
        raise LikecaseError(f"a password needs {SHORTEST_PASSWORD} to {LONGEST_PASSWORD} printable characters")
    return _hasher.hash(_normal(password))


def _normal(password: str) -> str:
    """A terminal and a browser may compose accents differently."""
    return unicodedata.normalize("NFKC", password)


def _digest(secret: str) -> str:
    """A secret of 256 random bits needs no slow hash."""
    return hashlib.sha256(secret.encode()).hexdigest()
