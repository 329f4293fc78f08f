"""Runs each page's Python blocks, top to bottom in one namespace, in an empty folder."""

import configparser
import re
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^ *```python\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def is_missing_extra(error):
    """Whether this is an import that failed, and whose message names one of our extras."""
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    extras = "|".join(setup["options.extras_require"])
    causes = (error, error.__cause__, error.__context__)
    failed = any(isinstance(cause, ImportError) for cause in causes)
    return failed and re.search(rf"\[({extras})\]|extra `({extras})`", str(error))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda p: p.name
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, namespace = page.read_text("utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        # Blank lines make a traceback show the page's own line numbers.
        source = "\n" * text.count("\n", 0, block.start(1)) + textwrap.dedent(block[1])
        try:
            exec(compile(source, page, "exec"), namespace)
        except Exception as error:
            if is_missing_extra(error):
                pytest.skip(str(error))
            raise
