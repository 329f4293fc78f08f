"""Run by test_backend.py under the PyTorch backend."""

import keras
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from adanet_keras import Adamax


@pytest.mark.parametrize(("epsilon", "same"), [(1e-30, True), (1e-1, False)])
def test_pytorch_differs_only_in_its_placement_of_epsilon(epsilon, same, train, problem, formulas):
    (start, _), steps = problem(1000, "float64")
    gradients = [g for g, _ in steps]
    theirs = torch.tensor(start, requires_grad=True)
    optimizer = torch.optim.Adamax([theirs], 2**-7, eps=epsilon)
    for gradient in gradients:
        theirs.grad = torch.tensor(gradient)
        optimizer.step()
    theirs = theirs.detach().numpy()
    (ours,) = train(Adamax(2**-7, epsilon=epsilon), [start], [[g] for g in gradients], "float64")
    for result, inside in [(ours, False), (theirs, True)]:
        expected = formulas(start, gradients, 2**-7, epsilon=epsilon, inside=inside)
        assert_allclose(result, expected, atol=1e-12, rtol=0)
    assert np.allclose(ours, theirs, atol=1e-12, rtol=0) == same


def test_sparse_tensors_give_the_dense_result(train):
    gradient = torch.sparse_coo_tensor([[0, 0]], [3.0, -2.0], (2,), check_invariants=True)
    assert_allclose(train(Adamax(0.1), [[0.0, 0.0]], [[gradient]]), [[-0.1, 0]], rtol=1e-6)


def test_a_stateless_step_leaves_its_arguments_alone():
    variable, optimizer = keras.Variable([2.0]), Adamax(0.1)
    optimizer.build([variable])
    state = [each.value for each in optimizer.variables]
    (moved,), _ = optimizer.stateless_apply(state, [keras.ops.ones(1)], [variable.value])
    assert_allclose(keras.ops.convert_to_numpy(moved), [1.9], rtol=1e-6)
    assert variable.numpy() == 2 and not any(each.numpy().any() for each in optimizer.variables[2:])
