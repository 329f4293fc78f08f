import runpy
from pathlib import Path


def test_the_reference_pages_match_the_code():
    pages = runpy.run_path(Path(__file__).parents[2] / "docs" / "generate.py")["pages"]()
    stale = [path.name for path, content in pages.items() if path.read_text("utf-8") != content]
    assert not stale, "Run: python docs/generate.py"
