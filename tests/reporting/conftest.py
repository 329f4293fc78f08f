import shutil

import pytest

import adanet_keras as adanet
from tests.tiny import Rounds, Tiny

MARKUP = "<img src=x onerror=alert(1)> **b** $x^$ [l](#l)"


@pytest.fixture(scope="session")
def markup():
    return MARKUP


@pytest.fixture(scope="session")
def marked_up(table, tmp_path_factory):
    """A run whose label, classes and columns are spelled as markup, and test rows for it."""

    def rows(seed):
        frame = table(seed=seed).replace({"yes": f"yes {MARKUP}"})
        return frame.rename(columns={"size (cm)": f"size {MARKUP}", "answer": MARKUP})

    generator = Rounds(((Tiny("narrow", 2), Tiny("wide", 16)), (Tiny(),)))
    estimator = adanet.Estimator(tmp_path_factory.mktemp("marked"), generator=generator, quiet=True)
    return estimator.train(rows(0), MARKUP, max_iterations=3, force_grow=True), rows(1)


@pytest.fixture
def page():
    """A page in headless Chromium, which can reach only this machine."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("no chromium on PATH")
    playwright = pytest.importorskip("playwright.sync_api")
    flags = ["--disable-gpu", "--disable-quic", "--disable-sync"]
    flags.append("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium, args=flags).new_page()
        page.set_default_timeout(45_000)
        yield page
