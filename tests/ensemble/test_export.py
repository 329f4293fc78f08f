import importlib.util
import pickle
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import pytest

import adanet_keras as adanet
from adanet_keras.data.loading import load_examples
from adanet_keras.ensemble.export import FORMATS
from tests.tiny import Rounds, Tiny

INSTALLED = [k for k, form in FORMATS.items() if all(map(importlib.util.find_spec, form.needs))]


@dataclass(frozen=True)
class Smooth(Tiny):
    def build(self, context):
        hidden = keras.layers.Dense(4, "gelu")(context.input("numbers"))
        return context.model(keras.layers.Dense(context.head.outputs)(hidden))


def search(folder, rows, label, **options):
    options |= {"max_iterations": 1, "folds": 1, "quiet": True, "tensorboard": False}
    return adanet.Estimator(folder, **options).train(rows, label)


def standalone(folder, cases):
    (folder / "cases").write_bytes(pickle.dumps(cases))
    script = Path(__file__).with_name("standalone.py")
    subprocess.run([sys.executable, script, folder / "cases", folder / "results"], check=True)
    return pickle.loads((folder / "results").read_bytes())


@pytest.mark.filterwarnings("ignore")
def test_tables_images_and_text_agree_without_our_package(trained, table, tmp_path):
    random = np.random.default_rng(0)
    classes = np.arange(60) % 2
    pixels = (random.integers(0, 99, (60, 8, 8, 3)) + 99 * classes[:, None, None, None]).astype("B")
    phrases = [f"{['Très MAUVAIS', '東京 good'][c]} film number {i}" for i, c in enumerate(classes)]
    texts = pd.DataFrame({"review": phrases})
    rows = table(rows=30, seed=1)
    rows.loc[0, ["colour", "day", "size (cm)"]] = ["mauve", pd.NaT, np.nan]
    quick = {"iteration_steps": 20}
    models = {
        "table": (trained(), rows),
        "image": (search(tmp_path / "i", {"image": pixels}, classes, **quick), {"image": pixels}),
        "text": (search(tmp_path / "t", texts, classes == 1, **quick), texts),
    }
    cases, expected = [], []
    for kind, (estimator, data) in models.items():
        examples = load_examples(data, estimator.schema, adanet.Config(), labelled=False)
        raw = {name: np.asarray(values) for name, values in examples.features.items()}
        for form in INSTALLED:
            done = estimator.export(tmp_path / f"{kind}.{form}", form)
            assert done.difference < 1e-5
            assert done.needs == (
                ("adanet_keras.encoding.text",) if (kind, form) == ("text", "keras") else ()
            )
            encoded = kind == "text" and FORMATS[form].core
            if not done.needs:
                columns = estimator.ensemble.encoder.encode(raw) if encoded else raw
                cases.append((form, str(done.files[0]), columns))
                expected.append((estimator.predict_proba(data), estimator.predict(data)))
    results = standalone(tmp_path, cases)
    for case, found, (probabilities, labels) in zip(cases, results, expected, strict=True):
        np.testing.assert_allclose(found["probabilities"], probabilities, 0, 1e-5, err_msg=case[1])
        if not FORMATS[case[0]].core:
            assert found["prediction"].astype(str).tolist() == labels.astype(str).tolist()


@pytest.fixture(scope="module")
def several(table, tmp_path_factory):
    """Two labels with awkward names, and a GELU."""
    rows = table("grade").rename(columns={"grade": "a/b"})
    rows["é"] = 1e9 + table("amount")["amount"]
    folder = tmp_path_factory.mktemp("several")
    return search(folder, rows, ["a/b", "é"], generator=Rounds(((Smooth(),),)))


@pytest.mark.parametrize("form", INSTALLED)
def test_several_labels_and_member_logits(several, tmp_path, form):
    done = several.export(tmp_path / "model.keras", form, member_logits=True)
    assert {"a_b_probabilities", "logits_t1_tiny"} < set(done.outputs) and done.difference < 1e-5


@pytest.fixture(scope="module")
def forest(table, tmp_path_factory):
    pytest.importorskip("lightgbm")
    from adanet_keras.subnetworks.trees.builder import BoostedTrees

    folder = tmp_path_factory.mktemp("forest")
    generator = Rounds(((BoostedTrees(paired=3),),))
    return search(folder, table("amount"), "amount", generator=generator)


@pytest.mark.parametrize("form", INSTALLED)
def test_trees_export(forest, tmp_path, form):
    assert forest.run.members
    assert forest.export(tmp_path / "trees.keras", form).difference < 1e-5


def test_a_saved_model_holds_the_trees_once_however_deep_they_are(forest, tmp_path):
    forest.export(tmp_path / "saved", "saved_model")
    size = sum(path.stat().st_size for path in tmp_path.rglob("*") if path.is_file())
    assert size < 2 * 4 * forest.model.count_params() + 200_000


@pytest.mark.parametrize("form", INSTALLED)
def test_a_stored_run_of_format_1_exports(tmp_path, form):
    estimator = adanet.Estimator.load(Path(__file__).parents[1] / "search" / "format_1" / "run")
    assert estimator.export(tmp_path / "stored.keras", form).difference < 1e-5


def test_an_export_that_disagrees_is_not_kept(several, table, tmp_path):
    estimator = adanet.Estimator.load(several.model_dir)
    estimator.predict(table())
    estimator.ensemble = replace(estimator.ensemble, bias=estimator.ensemble.bias + 0.01)
    with pytest.raises(adanet.InputError, match="must agree"):
        estimator.export(tmp_path / "model.keras")
    assert not any(tmp_path.iterdir())


def test_only_a_saved_model_folder_is_ever_replaced(several, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(adanet.InputError, match="SavedModel"):
        several.export(tmp_path, "saved_model", overwrite=True)
    (tmp_path / "saved_model.pb").write_text("old")
    several.export(tmp_path, "saved_model", overwrite=True)
    assert (tmp_path / "variables").is_dir() and not (tmp_path / "notes.txt").exists()


def test_a_missing_extra_is_named_with_its_install_command(several, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "tf2onnx", None)
    with pytest.raises(adanet.InputError, match=r'pip install "\.\[onnx\]"'):
        several.export(tmp_path / "model.onnx", "onnx")
