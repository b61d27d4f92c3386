"""A served console, and clients for it."""

import re
from dataclasses import dataclass

import requests

from likecase.console.accounts import Accounts
from likecase.pipeline.home import Home
from likecase.storage import instances
from tests.support.peers import HOST

PASSWORD = "a long enough password"
MARKUP = '<img src=x id="planted" onerror="document.title=1"><script>document.title=1</script>'
MARKUP_ID, FORMULA = '<b id="planted">x</b>', '=HYPERLINK("x")&"y"'


class Client(requests.Session):
    def __init__(self, address):
        super().__init__()
        self.address, self.trust_env = address, False

    def request(self, method, url, **options):
        return super().request(method, self.address + url, **{"timeout": 300, **options})

    def log_in(self, name, password=PASSWORD, **fields):
        return self.post("/login", {"name": name, "password": password, **fields}, allow_redirects=False)

    def csrf(self):
        return re.search(r'name="csrf" content="(\w+)"', self.get("/reports").text)[1]


@dataclass
class Site:
    home: Home

    @property
    def address(self):
        return f"http://{HOST}:{self.home.settings.console.port}"

    @property
    def accounts(self):
        return Accounts(self.home.database)

    def visitor(self):
        return Client(self.address)

    def logged_in(self, name):
        client = self.visitor()
        assert client.log_in(name).status_code == 303
        return client

    def with_token(self, name):
        client = self.visitor()
        client.headers["Authorization"] = f"Bearer {self.accounts.new_token(self.accounts.require(name))}"
        return client

    def references(self, patient_id, label=None):
        with self.home.engine.regions.transaction() as transaction:
            return [one.reference for one in transaction.by_patient_id(patient_id) if label in (None, one.case.label)]

    def image_key(self, patient_id):
        return next(one.key for one in instances.of_patient(self.home.database, patient_id) if one.instance.view)

    def audit(self):
        return (self.home.path / "audit.log").read_text()
