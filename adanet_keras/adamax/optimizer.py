"""The Keras optimizer: its options, its state and the order of work in a step."""

import re
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import keras
from keras import ops

from adanet_keras.adamax import clipping, hyperparameters
from adanet_keras.adamax.backend import Backend
from adanet_keras.adamax.rule import Gradient, State, Step, Tensor, Variable
from adanet_keras.errors import InputError

if keras.config.backend() == "tensorflow":
    from adanet_keras.adamax.tf_backend import TensorFlowBackend

    _BACKEND: Backend = TensorFlowBackend()
elif keras.config.backend() == "torch":
    from adanet_keras.adamax.torch_backend import TorchBackend

    _BACKEND = TorchBackend()
else:
    _BACKEND = Backend()


@keras.saving.register_keras_serializable(package="adanet_keras")
class Adamax(keras.optimizers.Adamax):
    """Adamax (Kingma and Ba, 2014), as a drop-in replacement for `keras.optimizers.Adamax`.

    From m = u = 0, at step t with gradient g:

        m ← β₁·m + (1−β₁)·g      u ← max(β₂·u, |g|)      θ ← θ − α/(1−β₁ᵗ) · m/(u+ε)

    A sparse gradient gives the result of the equal dense one, 16-bit variables have float32
    state, and replicas' gradients are summed before they are accumulated or clipped.

    >>> x = keras.Variable(2.0)
    >>> Adamax(learning_rate=0.1).apply([2 * x], [x])
    >>> round(float(x), 4)
    1.9

    Args:
        lazy: If true, a sparse gradient changes only the rows that it names. The other rows keep
            their values and moments, and skip weight decay.

    All other arguments are those of `keras.optimizers.Adamax`.
    """

    def __init__(
        self,
        learning_rate: float | Callable[..., Tensor] = 0.001,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-7,
        weight_decay: float | None = None,
        clipnorm: float | None = None,
        clipvalue: float | None = None,
        global_clipnorm: float | None = None,
        use_ema: bool = False,
        ema_momentum: float = 0.99,
        ema_overwrite_frequency: int | None = None,
        loss_scale_factor: float | None = None,
        gradient_accumulation_steps: int | None = None,
        name: str | None = None,
        *,
        lazy: bool = False,
        **kwargs: Any,
    ) -> None:
        options = hyperparameters.checked(
            learning_rate=learning_rate,
            beta_1=beta_1,
            beta_2=beta_2,
            epsilon=epsilon,
            weight_decay=weight_decay,
            clipnorm=clipnorm,
            clipvalue=clipvalue,
            global_clipnorm=global_clipnorm,
            use_ema=use_ema,
            ema_momentum=ema_momentum,
            ema_overwrite_frequency=ema_overwrite_frequency,
            loss_scale_factor=loss_scale_factor,
            gradient_accumulation_steps=gradient_accumulation_steps,
            lazy=lazy,
        )
        lazy = options.pop("lazy")
        try:
            super().__init__(name=name, **options, **kwargs)
        except ValueError as error:
            raise InputError(str(error)) from None
        self.lazy = lazy
        self._states: list[State] = []
        self._is_exempt: Callable[[Variable], bool] = lambda _: False

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "lazy": self.lazy}

    def exclude_from_weight_decay(
        self, var_list: Iterable[Variable] | None = None, var_names: Iterable[str] | None = None
    ) -> None:
        """Exempts these variables, and those whose name matches one of these patterns."""
        listed, patterns = list(var_list or ()), list(var_names or ())
        super().exclude_from_weight_decay(listed, patterns)
        self._is_exempt = lambda variable: (
            any(re.search(pattern, variable.name) for pattern in patterns)
            or self._state_of(variable) in map(self._state_of, listed)
        )

    def build(self, var_list: Sequence[Variable]) -> None:
        if self.built:
            return
        states = [State(v, "float64" if v.dtype == "float64" else "float32") for v in var_list]
        self._states = states
        super().build(list(var_list))
        for state in states:
            state.decays = not self._is_exempt(state.variable)

    def add_variable_from_reference(
        self, reference_variable: Variable, name: str | None = None, initializer: Any = "zeros"
    ) -> Variable:
        """Creates a slot as Keras does, but never in 16 bits, and files it in the state."""
        state = next(s for s in self._states if s.variable is reference_variable)
        if reference_variable.dtype == state.dtype:
            slot = super().add_variable_from_reference(reference_variable, name, initializer)
        else:
            prefix = re.sub("[/:]", "_", _name(reference_variable))
            slot = self.add_variable(
                reference_variable.shape, initializer, state.dtype, name=f"{prefix}_{name}"
            )
        setattr(state, str(name), slot)
        return slot

    @_BACKEND.untransformed
    def apply(
        self, grads: Sequence[Tensor], trainable_variables: Iterable[Variable] | None = None
    ) -> None:
        """Takes one step. The variables default to those the optimizer was built with."""
        if len(grads) == 0:
            return
        if trainable_variables is None:
            if not self.built:
                raise InputError("`apply` needs variables until `build` is called. Received: None")
            variables = [state.variable for state in self._states]
        else:
            variables = list(trainable_variables)
            self.build(variables)
        _BACKEND.run(self._take_step, self._paired(grads, variables), self._counter)

    def stateless_apply(
        self,
        optimizer_variables: list[Tensor],
        grads: Sequence[Tensor],
        trainable_variables: list[Tensor],
    ) -> tuple[list[Tensor], list[Tensor]]:
        """Returns the variables' and the optimizer's values after a step, and changes neither."""
        state, weights = map(_BACKEND.copies, (optimizer_variables, trainable_variables))
        return super().stateless_apply(state, grads, weights)

    def update_step(self, gradient: Tensor, variable: Variable, learning_rate: Tensor) -> None:
        """Applies the bare rule to one variable: no scaling, clipping, decay or counting."""
        (paired,) = self._paired([gradient], [variable])
        step = self._step(learning_rate, paired.state.dtype)._replace(decay=None)
        _BACKEND.update(_BACKEND.summed(paired, self.lazy), step)

    def finalize_variable_values(self, var_list: Iterable[Variable]) -> None:
        """With `use_ema`, replaces the variables by their moving averages."""
        for variable, state in zip(var_list, self._states, strict=True) if self.use_ema else ():
            if state.average is not None:
                variable.assign(ops.cast(state.average, variable.dtype))

    @property
    def _counter(self) -> Variable:
        """Counts calls of `apply`, where `iterations` counts updates."""
        return self.variables[0]

    def _state_of(self, variable: Variable) -> State | None:
        try:
            # The look-up that Keras documents for subclasses.
            return self._states[self._get_variable_index(variable)]
        except KeyError:
            return None

    def _paired(self, grads: Sequence[Tensor], variables: list[Variable]) -> list[Gradient]:
        if len(grads) != len(variables):
            raise InputError(
                "There must be one gradient for each variable. "
                f"Received: {len(grads)} gradients and {len(variables)} variables"
            )
        gradients, missing = [], []
        for values, variable in zip(grads, variables, strict=True):
            state = self._state_of(variable)
            if state is None:
                raise InputError(
                    "An optimizer updates only the variables it was built with. "
                    f"Received: unknown variable {_name(variable)}"
                )
            if values is None:
                missing.append(_name(variable))
            else:
                gradients.append(Gradient(variable, state, values))
        if not gradients:
            raise InputError(
                f"No gradients provided for any variable. Received: None for {missing}"
            )
        if missing:
            warnings.warn(f"Gradients do not exist for variables {missing}.", stacklevel=2)
        return gradients

    def _take_step(self, gradients: list[Gradient]) -> None:
        calls = _BACKEND.read(self._counter, self._counter.dtype) + 1
        if self.gradient_accumulation_steps:
            self._accumulate(gradients, calls)
        else:
            self._update([self._unscaled(_BACKEND.summed(g, self.lazy)) for g in gradients])
        if self.use_ema:
            self._update_averages()
        for gradient in gradients:
            variable = gradient.variable
            if variable.constraint is not None and _is_trained(gradient):
                _BACKEND.write(variable, variable.constraint(variable))
        _BACKEND.write(self._counter, calls)

    def _unscaled(self, gradient: Gradient) -> Gradient:
        if self.loss_scale_factor is None or not _is_trained(gradient):
            return gradient
        scale = _BACKEND.scalar(self.loss_scale_factor, gradient.state.dtype)
        return gradient._replace(values=gradient.values / scale)

    def _accumulate(self, gradients: list[Gradient], calls: Tensor) -> None:
        totals = []
        for given in gradients:
            gradient = self._unscaled(_BACKEND.summed(given, lazy=False))
            accumulator = gradient.state.gradient_accumulator
            # float8 variables record maxima.
            combine = ops.add if _is_trained(gradient) else ops.maximum
            total = combine(_BACKEND.read(accumulator, gradient.state.dtype), gradient.values)
            _BACKEND.write(accumulator, total)
            totals.append(gradient._replace(values=total))

        def update() -> None:
            means = []
            for total, given in zip(totals, gradients, strict=True):
                if _is_trained(total):
                    total = total._replace(values=total.values / self.gradient_accumulation_steps)
                means.append(_BACKEND.pruned(total, like=given) if self.lazy else total)
            self._update(means)
            for state in self._states:
                zeros = ops.zeros(state.variable.shape, state.dtype)
                _BACKEND.write(state.gradient_accumulator, zeros)

        _BACKEND.when(ops.equal(calls % self.gradient_accumulation_steps, 0), update, self._states)

    def _update(self, gradients: list[Gradient]) -> None:
        for gradient in gradients:
            if not _is_trained(gradient):
                _BACKEND.write(gradient.variable, gradient.values)
        trained = [gradient for gradient in gradients if _is_trained(gradient)]
        rate = self.learning_rate
        steps = {dtype: self._step(rate, dtype) for dtype in {g.state.dtype for g in trained}}
        groups: dict[tuple[str, bool], list[Gradient]] = {}
        for gradient in self._clipped(trained) if trained else ():
            groups.setdefault((gradient.state.dtype, gradient.state.decays), []).append(gradient)
        for (dtype, decays), group in groups.items():
            step = steps[dtype]
            _BACKEND.update_all(group, step if decays else step._replace(decay=None))

    def _clipped(self, gradients: list[Gradient]) -> list[Gradient]:
        if self.clipnorm is not None:
            return clipping.by_norm(gradients, self.clipnorm)
        if self.global_clipnorm is not None:
            return clipping.by_global_norm(gradients, self.global_clipnorm)
        if self.clipvalue is not None:
            return clipping.by_value(gradients, self.clipvalue)
        return gradients

    def _step(self, learning_rate: Tensor, dtype: str) -> Step:
        rate, beta_1, beta_2, epsilon = (
            _BACKEND.scalar(value, dtype)
            for value in (learning_rate, self.beta_1, self.beta_2, self.epsilon)
        )
        power = beta_1 ** (_BACKEND.scalar(self.iterations, dtype) + 1)
        decay = self.weight_decay
        if decay is not None:
            decay = rate * _BACKEND.scalar(decay, dtype)
        return Step(rate, beta_1, beta_2, epsilon, power, decay)

    def _update_averages(self) -> None:
        states = [state for state in self._states if state.average is not None]
        updates = _BACKEND.scalar(self.iterations, self._counter.dtype)
        # The first update starts each average at the variable's value.
        momenta = {
            dtype: ops.cast(updates > 0, dtype) * _BACKEND.scalar(self.ema_momentum, dtype)
            for dtype in {state.dtype for state in states}
        }
        for state in states:
            average, weight = (
                _BACKEND.read(v, state.dtype) for v in (state.average, state.variable)
            )
            _BACKEND.write(state.average, weight + momenta[state.dtype] * (average - weight))

        def overwrite() -> None:
            for state in states:
                _BACKEND.write(state.variable, _BACKEND.read(state.average, state.dtype))

        if self.ema_overwrite_frequency:
            is_due = ops.equal((updates + 1) % self.ema_overwrite_frequency, 0)
            _BACKEND.when(is_due, overwrite, states)


def _is_trained(gradient: Gradient) -> bool:
    """False for the float8 scales, whose "gradient" is their next value."""
    return gradient.state.momentum is not None


def _name(variable: Variable) -> str:
    return getattr(variable, "path", variable.name)
