import re
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from sparseface import SparsefaceError, web
from sparseface.web import guard
from sparseface.web.server import Server


def test_every_route_needs_the_token(api, server):
    described = api.get("/openapi.json").json()
    routes = [(m, re.sub(r"{\w+}", "1", path)) for path, methods in described["paths"].items() for m in methods]
    assert {("get", "/api/people"), ("post", "/api/identify"), ("post", "/api/verify")} < set(routes)
    assert all(route["security"] for methods in described["paths"].values() for route in methods.values())
    others = "/", "/api/openapi.json", "/assets/js/app.js", "/assets/wrong/js/app.js", "/?token=", "/?token=é"
    for method, path in [*routes, *(("get", path) for path in others)]:
        for offered in "", "Bearer", f"Bearer {server.keys.token[:-1]}":
            answer = api.request(method, api.base_url.join(path), headers={"Authorization": offered})
            assert answer.status_code == 401 and server.keys.token not in answer.text, path


def test_other_hosts_and_origins_are_refused_despite_the_token(api):
    port = api.base_url.port
    for host in "example.invalid", f"example.invalid:{port}", "127.0.0.1":
        assert api.get("/people", headers={"Host": host}).status_code == 403
    for origin in "http://example.invalid", "null", f"http://127.0.0.1:{port + 1}":
        assert api.get("/people", headers={"Origin": origin}).status_code == 403
    for host in f"127.0.0.1:{port}", f"localhost:{port}":
        assert api.get("/people", headers={"Host": host, "Origin": f"http://{host}"}).json() == []


def test_the_page_and_its_files_load_from_the_printed_address_alone(api, server):
    del api.headers["Authorization"]
    page = api.get(server.keys.url)
    assert "default-src 'self'" in page.headers["Content-Security-Policy"]
    assert page.headers["Cache-Control"] == "no-store" and not page.cookies
    links = re.findall(r'(?:src|href)="([^#].*?)"', page.text)
    assert links and all(api.get(api.base_url.join(link)).is_success for link in links)
    assert api.get(api.base_url.join(f"/assets/{server.keys.token}/%2e%2e/guard.py")).status_code == 404


def test_the_address_given_to_the_browser_works_once(api, server):
    del api.headers["Authorization"]
    assert server.keys.token not in server.keys.launch_url
    assert api.get("/people", params={"token": server.keys.ticket}).status_code == 401
    assert api.get(server.keys.launch_url).headers["Location"] == server.keys.url
    assert api.get(server.keys.launch_url).status_code == 401


def test_uploads_have_a_stated_limit(api, monkeypatch):
    assert api.get("/gallery").json()["upload_limit"] == guard.UPLOAD_LIMIT
    monkeypatch.setattr(guard, "UPLOAD_LIMIT", 10**6)
    answer = api.post("/identify", files={"photos": ("big.jpg", bytes(10**6))})
    assert answer.status_code == 413 and "1 MB" in answer.json()["detail"]
    assert api.post("/identify", content=iter([b"of no stated length"])).status_code == 411


def test_the_scripts_never_parse_text_as_markup():
    scripts = list(Path(web.__file__).parent.glob("static/js/*.js"))
    assert scripts
    for script in scripts:
        assert not re.search(r"innerHTML|outerHTML|insertAdjacentHTML|document\.write", script.read_text("utf-8"))


def test_a_busy_port_and_a_foreign_file_are_refused(api, tmp_path):
    with pytest.raises(SparsefaceError, match="--port 0"):
        Server(tmp_path / "other.gallery", api.base_url.port)
    (notes := tmp_path / "notes.txt").write_text("Not a gallery, and not to be touched.")
    with pytest.raises(SparsefaceError, match="not a sparseface gallery"):
        Server(notes)
    assert notes.read_text().endswith("touched.") and not (tmp_path / "other.gallery").exists()


def test_the_command_prints_its_address_first_and_stops_on_ctrl_c(gallery):
    line = [sys.executable, "-m", "sparseface", "serve", gallery, "--port", "0", "--no-browser"]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    # A shell starts a background job with Ctrl-C ignored, which the child would inherit.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(line, **options) as process:
        signal.signal(signal.SIGINT, before)
        try:
            url = process.stdout.readline().strip()
            assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\?token=[\w-]{43}", url)
            assert httpx.get(url, trust_env=False, timeout=60).is_success
        finally:
            process.send_signal(signal.SIGINT)
        said = process.communicate(timeout=60)[1]
    assert process.returncode == 130 and "Traceback" not in said and url[-43:] not in said
    assert gallery.stat().st_mode & 0o777 == 0o600
