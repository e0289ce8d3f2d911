import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

OFFLINE = (
    "--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic",
    "--no-first-run",
)  # fmt: skip
PATIENCE = 90_000  # milliseconds; the first answer may have to wait for the kernels to compile
expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="session")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "these tests need chromium on the PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def page(browser, server):
    """A test also fails if a script does, or if anything is asked of another host."""
    context = browser.new_context(permissions=["clipboard-read", "clipboard-write"])
    context.set_default_timeout(PATIENCE)
    page, faults = context.new_page(), []
    own = f"http://{server.keys.hosts[0]}/", "blob:", "data:"
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
    page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
    yield page
    context.close()
    assert not faults


@pytest.fixture
def visit(page, server):
    return lambda name: page.goto(f"{server.keys.url}#/{name}")
