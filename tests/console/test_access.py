import http.client
import re

import pytest

from likecase.console import accounts, login_throttle
from likecase.console.app import ROUTERS
from tests.support.console import PASSWORD
from tests.support.node import log_of
from tests.support.peers import HOST

ROUTES = [(method, route.path) for router in ROUTERS for route in router.routes for method in route.methods]
ADMINS = ("/status", "/work", "/peers")


def filled(site, path):
    values = {"reference": site.references("P0")[0], "key": site.image_key("P0"), "place": 1, "doubt_id": "0"}
    return path.format(**values)


@pytest.mark.parametrize("credentials", ["none", "wrong token", "wrong cookie", "token as cookie"])
def test_only_login_health_and_static_files_work_without_credentials(site, credentials):
    client, cookie = site.visitor(), f"likecase-{site.home.settings.console.port}"
    headers = {
        "none": {},
        "wrong token": {"Authorization": "Bearer " + "0" * 64},
        "wrong cookie": {"Cookie": f"{cookie}={'0' * 64}"},
        "token as cookie": {"Cookie": f"{cookie}={site.accounts.new_token(site.accounts.require('rae'))}"},
    }[credentials]
    others = [("GET", path) for path in ("/api/openapi.json", "/docs", "/static/console.css", "/static/%2e%2e/app.py")]
    working = set()
    for method, path in {*ROUTES, *others} - {("POST", "/login")}:
        response = client.request(method, filled(site, path), headers=headers, allow_redirects=False)
        if response.status_code == 200:
            working.add(path)
        elif not path.startswith("/static/"):
            assert response.status_code == 401 or response.headers["Location"].startswith("/login"), path
    assert len(ROUTES) > 35
    assert working == {"/login", "/health", "/static/console.css"}


def test_a_radiologist_cannot_run_the_node(site):
    client = site.with_token("rae")
    routes = [(method, path) for method, path in ROUTES if path.removeprefix("/api").startswith(ADMINS)]
    assert {client.request(method, filled(site, path)).status_code for method, path in routes} == {403}
    assert client.get("/cases").ok


def test_every_change_by_a_session_needs_its_own_csrf_secret(site):
    client, other = site.logged_in("ada"), site.logged_in("ada").csrf()
    for method, path in ROUTES:
        if method != "GET" and path != "/login":
            for headers in ({}, {"X-CSRF-Token": other}):
                assert client.request(method, filled(site, path), headers=headers).status_code == 403, path
    assert client.post("/reports", {"words": "mass", "csrf": client.csrf()}).ok


def test_another_site_or_host_name_is_refused(site, api):
    fields = {"name": "ada", "password": PASSWORD}
    for origin in ("https://elsewhere.example", "null", f"http://{HOST}:1"):
        assert site.visitor().post("/login", fields, headers={"Origin": origin}).status_code == 403
    for host in ("elsewhere.example", "localhost.elsewhere.example", "["):
        assert api.get("/api/status", headers={"Host": host}).status_code == 421
    assert api.get("/api/status", headers={"Host": "localhost:8104"}).ok


@pytest.mark.parametrize(
    ("back", "location"),
    [
        ("/cases/M-22", "/cases/M-22"),
        ("/cases?label=mass", "/cases?label=mass"),
        ("//elsewhere.example", "/"),
        ("/\\elsewhere", "/"),
    ],
)
def test_login_leads_only_to_our_own_pages(site, back, location):
    response = site.visitor().log_in("rae", back=back)
    assert response.headers["Location"] == location
    assert "HttpOnly" in response.headers["Set-Cookie"]


@pytest.mark.parametrize("end", ["logout", "password", "removal", "idle", "age"])
def test_a_session_ends(site, end):
    site.accounts.add(end, "radiologist", PASSWORD)
    client, user = site.logged_in(end), site.accounts.require(end)
    cookies = client.cookies.get_dict()
    assert site.visitor().get("/api/studies", cookies=cookies).ok
    older = "UPDATE credentials SET {0} = {0} - ? WHERE user = ?"
    {
        "logout": lambda: client.post("/logout", {"csrf": client.csrf()}, allow_redirects=False),
        "password": lambda: site.accounts.set_password(user, PASSWORD + "!"),
        "removal": lambda: site.accounts.remove(user),
        "idle": lambda: site.home.database.run(older.format("used"), accounts.SESSION_IDLE_SECONDS, end),
        "age": lambda: site.home.database.run(older.format("created"), accounts.SESSION_SECONDS, end),
    }[end]()
    assert site.visitor().get("/api/studies", cookies=cookies).status_code == 401


def test_guessing_is_limited_alike_for_real_and_unknown_names(site):
    site.accounts.add("known", "radiologist", PASSWORD)
    seen = {}
    for name in ("known", "nemo-typed-here"):
        responses = [site.visitor().log_in(name, "wrong") for _ in range(login_throttle.FAILURES_OF_A_NAME)]
        responses.append(site.visitor().log_in(name))
        seen[name] = [(response.status_code, response.text.replace(name, "")) for response in responses]
    assert seen["known"] == seen["nemo-typed-here"]
    assert [status for status, _ in seen["known"]] == [401] * login_throttle.FAILURES_OF_A_NAME + [429]
    assert '"login refused", "who": "known"' in site.audit()
    assert "nemo" not in site.audit()


def test_an_address_is_limited_across_names_until_the_window_has_passed(monkeypatch):
    throttle = login_throttle.LoginThrottle()
    assert all(throttle.admit(f"name{n}", "here") for n in range(login_throttle.FAILURES_OF_AN_ADDRESS))
    assert not throttle.admit("fresh", "here")
    assert throttle.admit("fresh", "there")
    monkeypatch.setattr(login_throttle, "WINDOW_SECONDS", 0)
    assert throttle.admit("fresh", "here")


@pytest.mark.parametrize(("path", "size"), [("/login", 3 << 20), ("/api/images", 257 << 20)])
def test_an_oversized_body_is_refused_unread(site, api, path, size):
    connection = http.client.HTTPConnection(HOST, site.home.settings.console.port, timeout=120)
    connection.request("POST", path, headers={"Content-Length": size, "Authorization": api.headers["Authorization"]})
    assert connection.getresponse().status == 413
    connection.close()


def test_every_page_is_uncached_and_self_contained(site, api):
    for method, path in ROUTES:
        if method == "GET":
            response = api.get(filled(site, path), allow_redirects=False)
            assert response.ok, path
            assert response.headers["Cache-Control"] == "no-store"
            assert response.headers["Content-Security-Policy"].startswith("default-src 'none'")
            if "html" in response.headers.get("Content-Type", ""):
                addresses = re.findall(r'(?:href|src|action)="(?!data:|https://viewer)([^"]*)', response.text)
                assert all(re.match("/(?!/)|#", address) and "ACC-" not in address for address in addresses), path


def test_health_metrics_and_logs_name_no_patient(site, api):
    api.post("/api/studies/search", json={"identifier": "ACC-P0"})
    case = api.get(f"/api/cases/{site.references('P0')[0]}").json()
    metrics = api.get("/metrics").text
    assert 'likecase_cases{kind="exams"} 2.0' in metrics
    health = site.visitor().get("/health").json()
    assert (health["healthy"], health["faults"]) == (True, [])
    for text in (metrics, site.audit(), log_of(site.home).read_text()):
        assert not any(secret in text for secret in ("ACC-P0", '"P0"', case["facts"]["study_uid"], PASSWORD))


def test_an_old_tab_can_still_log_out(site):
    client = site.logged_in("rae")
    old = client.csrf()
    client.log_in("rae")
    assert client.post("/logout", {"csrf": old}).url.endswith("/login")
    assert client.get("/api/studies").status_code == 401


def test_setting_a_password_ends_the_token_and_unlocks_the_name(site):
    site.accounts.add("locked", "radiologist", PASSWORD)
    token = site.with_token("locked")
    statuses = [
        site.visitor().log_in("locked", "wrong").status_code for _ in range(login_throttle.FAILURES_OF_A_NAME + 1)
    ]
    assert statuses[-1] == 429
    site.accounts.set_password(site.accounts.require("locked"), PASSWORD)
    assert token.get("/api/studies").status_code == 401
    assert site.logged_in("locked").get("/api/studies").ok
