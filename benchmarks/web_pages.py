"""How long the web app's pages take in Chromium, with 100,000 scanned faces: python benchmarks/web_pages.py FOLDER

The gallery is built in FOLDER, unless it is there already. Needs the dev extra, Playwright and chromium.
"""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from albums_budgets import fill
from people import everyone
from playwright.sync_api import sync_playwright

from sparseface import Album

REPEATS = 3
OFFLINE = (
    "--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic",
    "--no-first-run",
)  # fmt: skip
PAGES = {"people": ".person", "person?name=Person 0": ".face", "groups": ".tiles .face", "unknown": ".face"}
# Resolves once the selector is there, nothing is busy, and the pictures in view have loaded.
DRAWN = """async selector => {
    const until = async (done) => { do await new Promise(requestAnimationFrame); while (!done()); };
    const inView = (image) => image.getBoundingClientRect().top < innerHeight;
    await until(() => document.querySelector(selector) && !document.querySelector("[aria-busy=true]"));
    await until(() => [...document.images].filter(inView).every((image) => image.complete));
    return performance.now();
}"""


def build(folder):
    """A hundred people are named. Three faces of each are enrolled, and the rest are matched."""
    fill(folder, everyone("LFW-200").images[0])
    album = Album(folder / "large.gallery", jobs=1)
    album.scan(folder / "photos")
    with album._writing() as scans:  # in one step, or each name would start a search of its own
        for k, group in enumerate(album.groups(limit=100)):
            scans.amend("faces", group.faces[:3], name=f"Person {k}")
            scans.amend("scanned", group.faces[:3], person=f"Person {k}", cluster=None)
    print(album.totals())


def cpu_seconds(process):
    user, system = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def measure(page, server):
    url = server.stdout.readline().strip()

    def report(title, run, *arguments):
        rows = []
        for _ in range(1 + REPEATS):
            before, drawn = cpu_seconds(server), run(*arguments)
            rows.append([drawn / 1000, cpu_seconds(server) - before])
        wall, cpu = map(median, zip(*rows[1:], strict=True))
        print(f"{title:30} {wall:5.2f} s, server CPU {cpu:4.2f} s; first time {rows[0][0]:.2f} s, {rows[0][1]:.2f} s")

    def opened(name, selector):
        page.goto("about:blank")
        page.goto(f"{url}#/{name}", wait_until="commit")
        return page.evaluate(DRAWN, selector)

    def pressed(key, selector):
        start = page.evaluate("performance.now()")
        page.keyboard.press(key)
        return page.evaluate(DRAWN, selector) - start

    def name_a_group():
        page.get_by_label("Who is this?").fill(name := f"Person {time.time_ns()}")
        shown = pressed("Enter", "input:placeholder-shown")
        page.get_by_text(name).wait_for(timeout=0)  # so that the CPU time is that of the whole naming
        return shown

    for name, selector in (PAGES | {"lab": ".atoms"}).items():
        report(f"Open {name}", opened, name, selector)
    page.get_by_role("button", name="Rendered").click()
    page.evaluate(DRAWN, ".atoms")
    keys = {"Lambda": "ArrowLeft", "Views": "ArrowRight", "Turn": "ArrowRight", "Probe": "Shift+ArrowUp"}
    for label, key in keys.items():
        page.locator(f"[aria-label^='{label}']").focus()
        report(f"Lab: {label}", pressed, key, ".atoms")
    opened("groups", PAGES["groups"])
    report("Name a group, show the next", name_a_group)


def main(folder):
    if not (folder / "large.gallery").exists():
        build(folder)
    line = [sys.executable, "-m", "sparseface", "serve", folder / "large.gallery", "--no-browser"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as server, sync_playwright() as playwright:
        try:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
            measure(browser.new_page(), server)
        finally:
            server.terminate()


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
