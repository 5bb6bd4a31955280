"""Debian's or the user's Chromium, driven by Playwright and kept off the network."""

import shutil
from contextlib import contextmanager

PATH = shutil.which("chromium") or shutil.which("chromium-browser")
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
# The page says so when it has drawn what its address names.
DRAWN = "body[aria-busy=false]"


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=PATH, args=[*OFFLINE, "--disable-gpu"])
