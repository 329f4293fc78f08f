import html

import numpy as np

import adanet_keras as adanet


def test_the_report_renders_alone_and_keeps_names_as_text(marked_up, markup, page, tmp_path):
    estimator, test = marked_up
    path, requests = estimator.report(tmp_path / "report.html", test), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    assert page.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True] * 3
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert page.inner_text("h1").endswith(markup)
    assert page.locator("#importance th").first.inner_text() == f"size {markup}"
    assert "steered the search" in page.inner_text("#validation")
    assert page.locator(".confusion thead th").all_inner_texts() == ["", "no", f"yes {markup}"]
    counts = np.array(page.locator(".confusion td").all_inner_texts(), int).reshape(2, 2)
    assert counts.sum(axis=1).tolist() == test[markup].value_counts().sort_index().tolist()
    assert counts.trace() == (estimator.predict(test) == test[markup]).sum()


def test_a_regression_report_has_residuals_and_owns_up_to_training_rows(trained, table, tmp_path):
    text = trained("amount").report(tmp_path / "r.html", table("amount")).read_text("utf-8")
    assert "Residuals: amount" in text and "These are the training rows" in text
    assert text.index("<th>size (cm)") < text.index("<th>gappy")


def test_a_notebook_shows_the_run_and_keeps_names_as_text(marked_up, markup, tmp_path):
    card = marked_up[0]._repr_html_()
    assert html.escape(markup) in card and markup not in card and "image/png" in card
    assert adanet.Estimator(tmp_path)._repr_html_() is None
