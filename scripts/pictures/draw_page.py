"""Draw the manual's picture of `ftgan serve`. It needs Chromium, and Playwright from the dev extra."""

import shutil
import subprocess
import sys

from playwright.sync_api import sync_playwright

COMMAND = [sys.executable, "-m", "ftgan", "serve", "--port", "0"]

if __name__ == "__main__":
    with subprocess.Popen(COMMAND, stdout=subprocess.PIPE, text=True) as server, sync_playwright() as playwright:
        assert server.stdout
        try:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": 900, "height": 840})
            page.goto(server.stdout.readline().split()[1])
            page.set_input_files("#photos input[type=file]", "demo/b_left_profile.jpg")
            page.wait_for_selector("#results .after")
            page.wait_for_timeout(1000)
            page.screenshot(path="docs/page.jpg", quality=85)
        finally:
            server.terminate()
