"""The app package that is uploaded to Teams."""

import io
import json
import zipfile
from pathlib import Path


def package(app_id: str, folder: Path, url: str | None) -> bytes:
    """Zip the template in `folder`, filled in. `url` is the bot's public address, for the About links."""
    template = (folder / "manifest.json").read_text(encoding="utf-8")
    # The app's id is the bot's, which is how Graph finds it in the organisation's catalogue.
    manifest = json.loads(template.replace("${TEAMS_APP_ID}", json.dumps(app_id.lower())[1:-1]))
    if url:
        manifest["developer"] |= dict.fromkeys(("websiteUrl", "privacyUrl", "termsOfUseUrl"), url)
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("manifest.json", json.dumps(manifest, indent=2))
        for icon in manifest["icons"].values():
            archive.writestr(icon, (folder / icon).read_bytes())
    return output.getvalue()
