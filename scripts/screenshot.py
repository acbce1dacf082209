"""Remakes docs/images/demo.png from the real demo. Run it with `make screenshot`."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

PICTURE = Path(__file__).parents[1] / "docs/images/demo.png"

with subprocess.Popen([sys.executable, "-m", "sayso_bot", "demo"], stdout=subprocess.PIPE, text=True) as demo:
    try:
        address = next(found[1] for line in demo.stdout if (found := re.search(r"Open (\S+)", line)))
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": 1340, "height": 680}, device_scale_factor=1.25)
            page.goto(address)
            expect(page.get_by_role("button", name="Approve")).to_have_count(2)
            page.screenshot(path=PICTURE)
    finally:
        demo.terminate()
print(f"Wrote {PICTURE} ({PICTURE.stat().st_size // 1024} KB).")
