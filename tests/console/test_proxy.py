"""The console behind nginx with the shipped settings, and as Prometheus reads it."""

from pathlib import Path

import pytest
import trustme
from prometheus_client.parser import text_string_to_metric_families

from tests.support.console import PASSWORD, Client
from tests.support.node import encoded, mammogram, study
from tests.support.peers import HOST, free_port, running

SHIPPED = Path(__file__).parents[2] / "deploy" / "console.nginx.conf"


@pytest.fixture
def proxied(site, program, tmp_path):
    """A client of nginx, which ends TLS in front of the console."""
    authority, port = trustme.CA(), free_port()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")

    authority.issue_cert(HOST).private_key_and_cert_chain_pem.write_to_path(tmp_path / "console.crt")
    server = SHIPPED.read_text().replace("/etc/likecase", str(tmp_path)).replace("console.key", "console.crt")
    server = server.replace("listen 443", f"listen {HOST}:{port}").replace("http://127.0.0.1:8104", site.address)
    folders = "".join(f"{kind}_temp_path {tmp_path};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    settings = (
        f"daemon off; master_process off; pid {tmp_path}/pid; events {{}} http {{ access_log off; {folders}\n{server}}}"
    )
    (tmp_path / "nginx.conf").write_text(settings)
    with running([program("nginx"), "-e", "stderr", "-c", tmp_path / "nginx.conf"], port, tmp_path / "nginx.log"):
        client = Client(f"https://{HOST}:{port}")
        client.verify, client.headers["Origin"] = str(tmp_path / "ca.pem"), client.address
        yield client


def test_a_user_logs_in_finds_uploads_and_logs_out_through_nginx(proxied):
    assert proxied.get("/cases?label=mass").url == f"{proxied.address}/login?next=/cases%3Flabel%3Dmass"
    assert "Secure" in proxied.log_in("rae", PASSWORD).headers["Set-Cookie"]
    csrf = proxied.csrf()
    found = proxied.post("/find", {"sought": "ACC-P0", "csrf": csrf})
    assert found.url.startswith(f"{proxied.address}/studies/")

    # Past nginx's default limit of 1 MB.
    image = mammogram(study("proxied"))[1]
    image.private_block(0x0011, "PADDING", create=True).add_new(1, "OB", bytes(2 << 20))
    key = proxied.post("/api/images", encoded(image), headers={"X-CSRF-Token": csrf}).json()["key"]
    assert len(proxied.get(f"/api/images/{key}/pixels").content) == 2 * 600 * 800

    assert proxied.post("/logout", {"csrf": csrf}).url == f"{proxied.address}/login"
    assert proxied.get("/api/studies").status_code == 401


def test_prometheus_reads_the_same_figures_as_status_gives(site, api):
    families = list(text_string_to_metric_families(api.get("/metrics").text))
    figures = {(one.name, *one.labels.values()): one.value for family in families for one in family.samples}
    assert len(figures) == sum(len(family.samples) for family in families)
    now = site.home.status.summary()
    for name in ("healthy", "failed", "parked", "answers"):
        assert figures[f"likecase_{name}",] == now[name]
    assert figures["likecase_cases", "exams"] == now["exams"]["cases"] == 2
    assert figures["likecase_problem", "no_peer"] == 0
    assert figures["likecase_peer_up", "PACS"] == 1
