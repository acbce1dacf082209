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
            page = browser.new_page(viewport={"width": 1340, "height": 720}, device_scale_factor=1.25)
            page.goto(address)
            slack, teams = (page.locator(f"[data-platform={name}]") for name in ("slack", "teams"))
            # The burst follows the first refund. Slack shows its message, and Teams the review screen.
            slack.get_by_role("button", name="Decline", exact=True).click()
            teams.get_by_role("button", name="Review").click()
            for last in (
                slack.get_by_role("button", name="Review"),
                teams.get_by_role("button", name="Skip"),
            ):
                last.evaluate("button => button.closest('article').scrollIntoView({block: 'end'})")
            expect(page.get_by_role("button", name=re.compile("new message"))).to_have_count(0)
            page.screenshot(path=PICTURE)
    finally:
        demo.terminate()
print(f"Wrote {PICTURE} ({PICTURE.stat().st_size // 1024} KB).")
