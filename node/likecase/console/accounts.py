"""Logging in, and managing users, sessions and API tokens."""

import hashlib
import re
import secrets
import unicodedata
from dataclasses import dataclass

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from likecase.errors import LikecaseError, MissingError
from likecase.storage import accounts
from likecase.storage.accounts import CredentialKind, Role, User
from likecase.storage.database import Database

SHORTEST_PASSWORD, LONGEST_PASSWORD = 12, 256
SESSION_IDLE_SECONDS, SESSION_SECONDS = 3600, 12 * 3600
_USE_NOTED_EVERY_SECONDS = 60

_hasher = PasswordHasher()


@dataclass(frozen=True)
class Accounts:
    database: Database

    def users(self) -> list[User]:
        return accounts.users(self.database)

    def find(self, name: str) -> User | None:
        return accounts.find_user(self.database, name)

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
        with self.database.transaction():
            self.check_free(name)
            accounts.add_user(self.database, User(name, role), hashed)

    def remove(self, user: User) -> None:
        """Remove a user, with her sessions and her token."""
        accounts.remove_user(self.database, user.name)

    def set_password(self, user: User, password: str) -> None:
        """Change a user's password, and end her sessions and her token, which whoever knew the old one may hold."""
        hashed = _hash(password)
        with self.database.transaction():
            accounts.set_password_hash(self.database, user.name, hashed)
            self.revoke(user, "session")
            self.revoke(user, "token")

    def password_version(self, name: str) -> str:
        """A value that changes whenever a name's password is set."""
        return _digest(accounts.password_hash(self.database, name) or "")

    def log_in(self, name: str, password: str) -> str | None:
        """Return a new session's secret, or None. An unknown name takes as long as a wrong password."""
        database = self.database
        if (hashed := accounts.password_hash(database, name)) is None:
            _hasher.hash(password)
            return None
        try:
            _hasher.verify(hashed, _normal(password))
        except VerificationError:
            return None
        with database.transaction():
            accounts.remove_sessions_before(database, database.clock.now() - SESSION_SECONDS)
            # The password may have been changed while it was checked.
            return self._issue(name, "session") if accounts.password_hash(database, name) == hashed else None

    def log_out(self, secret: str) -> None:
        accounts.remove_credential(self.database, _digest(secret))

    def new_token(self, user: User) -> str:
        """Return a new API token, which replaces the user's earlier one."""
        with self.database.transaction():
            self.revoke(user, "token")
            return self._issue(user.name, "token")

    def has_token(self, user: User) -> bool:
        return accounts.has_credential(self.database, user.name, "token")

    def revoke(self, user: User, kind: CredentialKind) -> None:
        accounts.remove_credentials(self.database, user.name, kind)

    def holder(self, secret: str, kind: CredentialKind) -> User | None:
        """The user whose session or token this is, unless it has expired."""
        if (found := accounts.find_credential(self.database, _digest(secret), kind)) is None:
            return None
        if kind == "session":
            now = self.database.clock.now()
            if now - found.created > SESSION_SECONDS or now - found.used > SESSION_IDLE_SECONDS:
                return None
            if now - found.used > _USE_NOTED_EVERY_SECONDS:
                accounts.record_use(self.database, _digest(secret))
        return User(found.name, found.role)

    def _issue(self, name: str, kind: CredentialKind) -> str:
        secret = secrets.token_hex(32)
        accounts.add_credential(self.database, _digest(secret), name, kind)
        return secret


def _hash(password: str) -> str:
    if not SHORTEST_PASSWORD <= len(password) <= LONGEST_PASSWORD or not password.isprintable():
        raise LikecaseError(f"a password needs {SHORTEST_PASSWORD} to {LONGEST_PASSWORD} printable characters")
    return _hasher.hash(_normal(password))


def _normal(password: str) -> str:
    """Normalise a password, since a terminal and a browser may compose accents differently."""
    return unicodedata.normalize("NFKC", password)


def _digest(secret: str) -> str:
    """Hash a secret. With 256 random bits it needs no slow hash."""
    return hashlib.sha256(secret.encode()).hexdigest()
