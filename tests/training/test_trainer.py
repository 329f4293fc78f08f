import math
import random
import sys
from dataclasses import replace
from threading import Barrier

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from adanet_keras import Recipe
from adanet_keras.cores import on_threads
from adanet_keras.subnetworks.member import Member
from adanet_keras.subnetworks.table.network import TableNetwork
from adanet_keras.training.executor import Threads
from adanet_keras.training.feed import Feed
from adanet_keras.training.loop import Loop
from adanet_keras.training.replicas import Replicas
from adanet_keras.training.schedule import Schedule
from adanet_keras.training.trainer import CancelledError, Job, Trainer
from tests.tiny import Tiny


@pytest.fixture(scope="module")
def sample(table, sample_of):
    return sample_of(table(), "answer", folds=2)


def drain(schedule, feed, seconds_a_step=1e-3):
    calls = []
    while schedule.done < schedule.steps:
        rates, is_checkpoint = schedule.take(feed.left, 0)
        calls.append((feed.take(len(rates))[1], rates, is_checkpoint))
        schedule.record(len(rates), seconds_a_step * len(rates))
    batches, rates, checkpoints = zip(*calls, strict=True)
    return np.concatenate(batches), np.concatenate(rates), checkpoints


@given(st.integers(1, 300), st.integers(1, 50), st.integers(1, 20), st.floats(1e-4, 1))
def test_the_machines_speed_does_not_change_batches_or_rates(steps, rows, batch_size, seconds):
    def fold():
        feed = Feed(None, np.arange(rows), batch_size, np.random.default_rng(0))
        return Schedule(Recipe(steps=steps), rows, math.inf), feed

    batches, rates, checkpoints = drain(*fold(), seconds)
    expected = drain(*fold())
    np.testing.assert_array_equal(batches, expected[0])
    np.testing.assert_array_equal(rates, expected[1])
    assert batches.shape == (steps, batch_size) and checkpoints[-1] and (rates > 0).all()
    assert np.ptp(np.bincount(batches.ravel(), minlength=rows)) <= 1, "rows take turns"


def test_a_passed_deadline_ends_the_steps_on_a_checkpoint():
    feed = Feed(None, np.arange(9), 4, np.random.default_rng(0))
    batches, _, checkpoints = drain(Schedule(Recipe(steps=10**6), 9, -math.inf), feed)
    assert len(batches) < 10 and checkpoints[-1]


def test_a_recipes_seconds_cut_its_steps(sample):
    fit = Trainer(sample).train(Job("a", Tiny(recipe=Recipe(steps=10**6, seconds=1e-9)), 0, 0))
    assert fit.steps < 10 and fit.best


def test_the_best_checkpoint_is_restored(sample):
    overfitting = Tiny(width=256, recipe=Recipe(steps=1500, learning_rate=0.05))
    fit, rows = Trainer(sample).train(Job("a", overfitting, 0, 0)), sample.folds[0].held_out
    assert fit.best.held_out_loss == min(point.held_out_loss for point in fit.curve)
    assert fit.best.held_out_loss < fit.curve[-1].held_out_loss
    logits = fit.model([sample.feature("numbers")[rows]])[0]
    np.testing.assert_allclose(fit.held_out_logits, logits, atol=1e-5)
    assert sample.mean_loss(logits.numpy(), rows) == pytest.approx(fit.best.held_out_loss, rel=1e-4)


def test_a_reused_graph_carries_nothing_from_the_fold_before(sample):
    trainer, second = Trainer(sample), Job("a", Tiny(), 1, 7)
    first = trainer.train(Job("a", Tiny(), 0, 3))
    weights = first.model.get_weights()
    reused, fresh = trainer.train(second), Trainer(sample).train(second)
    np.testing.assert_array_equal(reused.held_out_logits, fresh.held_out_logits)
    np.testing.assert_equal(first.model.get_weights(), weights)


@pytest.mark.parametrize(("shares", "traces"), [(True, 1), (False, 4)])
def test_folds_side_by_side_give_what_they_give_alone(shares, traces, sample, monkeypatch):
    monkeypatch.setattr(Tiny, "shares_graph", shares)
    jobs = [Job("a", Tiny(), seed % 2, seed) for seed in range(4)]
    alone = [Trainer(sample).train(job).held_out_logits for job in jobs]
    trainer, together, traced, load, trace = Trainer(sample), Barrier(4), [], Loop.load, Loop.trace
    monkeypatch.setattr(Loop, "load", lambda *given: (load(*given), together.wait(60)))
    monkeypatch.setattr(Loop, "trace", lambda *given: traced.append(trace(*given)))
    fits = on_threads(trainer.train, jobs, 4)
    np.testing.assert_array_equal([fit.held_out_logits for fit in fits], alone)
    assert len(traced) == traces


@pytest.mark.parametrize("workers", [1, 2])
def test_a_members_graph_trains_its_variations_as_their_own_would(workers, sample, monkeypatch):
    # Both of its dropout layers have one rate and one size, until a variation parts them.
    parent = TableNetwork(width=16, epochs=5, dropout=0.2, masking=0.2)
    inputs = Trainer(sample).build(Job("", parent, 0, 0)).get_layer("input_0").input.shape[1]
    parent = replace(parent, width=inputs)
    changes = [{"dropout": 0.4}, {"masking": 0.1, "epochs": 9}, {"weight_decay": 5.0}, {}]
    jobs = [Job(f"v{i}", replace(parent, **each), 1, 7) for i, each in enumerate(changes)]
    alone = [Trainer(sample).train(job).held_out_logits for job in jobs]
    assert len({each.tobytes() for each in alone}) == len(jobs)

    executor, traced, trace = Threads(workers), [], Loop.trace
    with executor.session(sample) as submit:
        fit = submit(Job("parent", parent, 0, 0)).result()
    later = sample.with_ensemble([Member("parent", fit.model, 1, fit.held_out_logits)], np.zeros(1))
    monkeypatch.setattr(Loop, "trace", lambda *given: traced.append(trace(*given)))
    with executor.session(later) as submit:
        fits = [future.result() for future in list(map(submit, jobs))]
        np.testing.assert_array_equal([fit.held_out_logits for fit in fits], alone)
        assert not traced
        submit(Job("undecayed", replace(parent, weight_decay=0), 0, 0)).result()
        assert len(traced) == 1
    with executor.session(sample) as submit:
        submit(jobs[0]).result()
        assert len(traced) == 2, "the graph of a member that has left is let go"


def test_a_graph_with_state_outside_its_model_is_not_shared(sample):
    calls = tf.Variable(0.0)

    class Counting(Tiny):
        def loss(self, sample):
            return lambda *given: sample.head.loss(*given) + calls.assign_add(1)

    model = Trainer(sample).build(Job("a", Counting(), 0, 0))
    loop = Loop(Counting(), model, sample, Replicas(), eager=False)
    loop.trace(32)
    assert loop.twin() is None


def test_a_search_leaves_pythons_switch_interval_as_it_was(sample):
    before = sys.getswitchinterval()
    with Threads(2).session(sample), Threads(2).session(sample):
        assert sys.getswitchinterval() < before
    assert sys.getswitchinterval() == before


def test_held_out_labels_never_reach_the_weights(sample):
    job = Job("a", Tiny(recipe=Recipe(steps=30, checkpoints=1)), 0, 0)
    labels = sample.labels.copy()
    labels[sample.folds[0].held_out] = 1 - labels[sample.folds[0].held_out]
    honest, flipped = (
        Trainer(each).train(job) for each in (sample, replace(sample, labels=labels))
    )
    np.testing.assert_array_equal(honest.held_out_logits, flipped.held_out_logits)


def test_eager_mode_gives_the_graphs_result(sample):
    job = Job("a", Tiny(recipe=Recipe(steps=6, checkpoints=2)), 0, 0)
    graph, eager = (Trainer(sample, eager).train(job) for eager in (False, True))
    np.testing.assert_allclose(eager.held_out_logits, graph.held_out_logits, atol=1e-5)


def test_training_can_be_cancelled_and_leaves_pythons_generator_alone(sample):
    trainer, before = Trainer(sample), random.getstate()
    trainer.cancelled.set()
    with pytest.raises(CancelledError):
        trainer.train(Job("a", Tiny(), 0, 0))
    assert random.getstate() == before
