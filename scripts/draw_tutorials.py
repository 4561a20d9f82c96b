"""Runs the tutorials, and puts the pictures that they draw into docs/images."""

import contextlib
import re
import shutil
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

if __name__ == "__main__":
    for page in sorted(ROOT.glob("docs/tutorial-*.md")):
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            shutil.copytree(ROOT / "examples", "examples")
            exec("\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)))
            for picture in Path().glob("*.png"):
                shutil.copy(picture, ROOT / "docs" / "images")
