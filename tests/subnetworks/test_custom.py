"""What a researcher's own Builder and Generator can rely on, through the Estimator."""

from dataclasses import dataclass, field

import keras
import numpy as np
import pytest
import tensorflow as tf
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import adanet_keras as adanet

SMALL = adanet.Recipe(steps=40, batch_size=32, learning_rate=0.05)


@dataclass(frozen=True)
class Small(adanet.Builder):
    units: int = 6
    name = "small"
    recipe = SMALL

    def build(self, context):
        hidden = keras.layers.Dense(self.units, "tanh")(adanet.dense_input(context))
        return context.model(keras.layers.Dense(context.head.outputs)(hidden), [hidden])


def estimator(folder, builders=(Small(),), **options):
    options = {"generator": adanet.Pool(builders), "max_iterations": 1, "quiet": True} | options
    return adanet.Estimator(folder, **options)


class Stacked(Small):
    def build(self, context):
        x = context.hidden(context.members[-1], 0) if context.members else context.input("numbers")
        x = keras.layers.Dense(self.units)(x)
        hidden = keras.layers.Dropout(0.5)(keras.layers.BatchNormalization()(x))
        return context.model(keras.layers.Dense(1)(hidden), [hidden])

    def write_summaries(self, model):
        tf.summary.scalar("mine", self.units)


@dataclass
class Watcher(adanet.Generator):
    seen: list = field(default_factory=list, repr=False)

    def generate(self, state):
        self.seen.append(state)
        return [Stacked(3), Stacked(4)] if len(state.history) < 2 else []


def test_a_generator_sees_members_and_reports_and_frozen_members_infer(table, tmp_path):
    watcher = Watcher()
    run = estimator(tmp_path, generator=watcher, force_grow=True, max_iterations=9)
    first, second = run.train(table(), "answer").ensemble.members
    _, middle, last = watcher.seen
    assert [member.name for member in middle.members] == [first.name]
    assert [report.settings["units"] for report in last.reports] == [3, 4, 3, 4]
    assert all(report.objective and report.fold_losses for report in last.reports)
    assert second.reads == first.hidden
    inferred = first.model([last.sample.feature("numbers")], training=False)[1]
    np.testing.assert_allclose(last.sample.feature(first.hidden[0]), inferred, atol=1e-5)
    events = EventAccumulator(str(tmp_path / "logs" / first.name)).Reload()
    assert "mine" in events.Tags()["tensors"]


def test_eager_mode_runs_python_at_each_step_and_matches_the_graph(table, tmp_path):
    eagerly = []

    class Spy(Small):
        def loss(self, sample):
            return lambda *pair: eagerly.append(tf.executing_eagerly()) or sample.head.loss(*pair)

    def objective(eager):
        run = estimator(tmp_path / str(eager), [Spy()], eager=eager, iteration_steps=10)
        return run.train(table(), "answer").summary()["objective"]

    assert objective(True) == pytest.approx(objective(False), rel=1e-3)
    assert eagerly.count(True) == 10


@pytest.mark.parametrize(
    ("ensembler", "shape"), [("mean", ()), ("scalar", ()), ("vector", (3,)), ("matrix", (6, 3))]
)
def test_each_kind_of_weight_gives_the_model_that_was_solved(table, tmp_path, ensembler, shape):
    held_out = table("grade", seed=1)
    run = estimator(tmp_path, [Small(), Small()], ensembler=ensembler, strategy="all")
    run.train(table("grade"), "grade", validation=held_out)
    assert {member.weight.shape for member in run.ensemble.members} == {shape}
    scores = adanet.Estimator.load(tmp_path).evaluate(held_out)
    assert scores["log_loss"] == pytest.approx(run.run.iterations[-1].loss, rel=1e-4)


def test_ensemblers_and_strategies_compete_on_a_custom_metric(table, tmp_path):
    def hinge(name, **options):
        metrics = [keras.metrics.Hinge(name="hinge")]
        run = estimator(tmp_path / name, [Small(2), Small()], metrics=metrics, **options)
        run.train(table(), "answer", ensembler=["mean", "scalar"], strategy=["solo", "all"])
        return run.summary()["validation"]["hinge"]

    assert hinge("low", select_by="min:hinge") < hinge("high", select_by="max:hinge")


def test_solo_keeps_one_member_and_a_users_measure_is_charged(table, tmp_path):
    run = estimator(tmp_path, strategy="solo", force_grow=True, complexity=lambda b, m, c: b.units)
    run.train(table(), "answer", max_iterations=2, adanet_lambda=0.01, adanet_beta=0)
    (member,) = run.run.members
    assert run.run.iterations[-1].penalty == pytest.approx(0.06 * member.weight)


def test_a_larger_budget_continues_to_the_same_run_as_an_unbroken_one(table, tmp_path):
    estimator(tmp_path / "a", force_grow=True).train(table(), "answer")
    runs = [estimator(tmp_path / name, force_grow=True, max_iterations=2) for name in "ab"]
    resumed, unbroken = (run.train(table(), "answer").run.members for run in runs)
    assert len(resumed) == 2
    np.testing.assert_allclose([m.weight for m in resumed], [m.weight for m in unbroken], atol=1e-6)


def test_distillation_draws_a_candidate_to_the_ensemble(table, tmp_path):
    class Student(Small):
        def build(self, context):
            return super().build(context) if context.members else Stacked().build(context)

    def gap(name, **options):
        run = estimator(tmp_path / name, [Student()], force_grow=True, ensembler="mean", **options)
        teacher, student = run.train(table(), "answer", max_iterations=2).ensemble.members
        return np.mean((teacher.held_out_logits - student.held_out_logits) ** 2)

    assert gap("taught", distillation=0.95) < gap("alone") / 2


@pytest.mark.filterwarnings("ignore:.*gives the label")
@pytest.mark.parametrize("task", ["multilabel", "regression"])
def test_several_outputs(tmp_path, task):
    x = np.random.default_rng(0).normal(size=(300, 3))
    y = x[:, :2] > 0 if task == "multilabel" else x[:, :2] * [1, 100]
    scores = estimator(tmp_path).train(x, y).evaluate(x, y)
    name = "accuracy" if task == "multilabel" else "r2"
    assert min(scores[f"label_0/{name}"], scores[f"label_1/{name}"]) > 0.85


@pytest.mark.filterwarnings("ignore:.*gives the label", "ignore:The dataset had not ended")
def test_arrays_datasets_and_input_functions_give_the_same_run(tmp_path):
    x = np.random.default_rng(0).normal(size=(200, 3)).astype(np.float32)
    y = x[:, 0] > 0
    dataset = tf.data.Dataset.from_tensor_slices((x, y))
    sources = [(x, y), dataset.batch(64), lambda: dataset.repeat().batch(64)]
    options = {"iteration_steps": 25, "max_examples": 1000}
    runs = [estimator(tmp_path / str(i), **options).train(s).run for i, s in enumerate(sources)]
    assert {(run.rows, run.iterations[0].candidates[0].steps) for run in runs} == {(200, 25)}
    assert len({round(run.iterations[0].objective, 6) for run in runs}) == 1


def test_a_members_last_layer_is_a_keras_model(tmp_path):
    x = np.random.default_rng(0).normal(size=(100, 2)).astype(np.float32)
    ensemble = estimator(tmp_path).train({"x": x}, x[:, 0] > 0).ensemble
    (member,) = ensemble.members
    kernel, bias = member.model.get_weights()[-2:]
    last = ensemble.member_model(member.name, last_layer=True)({"x": x}).numpy()
    logits = ensemble.member_model(member.name)({"x": x})
    np.testing.assert_allclose(last @ kernel + bias, logits, atol=1e-5)


def test_a_later_iteration_does_not_copy_the_features_again(table, sample_of):
    sample = sample_of(table(), "answer", folds=2)
    tensor = sample.tensor(sample.feature("levels"))
    later = sample.with_ensemble([], np.zeros(1))
    assert later.tensor(later.feature("levels")) is tensor
