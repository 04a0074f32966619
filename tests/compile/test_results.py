"""Gradients between the results of one compiled call."""

import pytest
from compile.twins import assert_as_eager, data, small_model, state_of

import eagergrad as eg


def test_the_gradient_of_logits_with_respect_to_features():
    def scenario(compile):
        model = small_model()

        @compile
        def forward(x):
            features = model[:2](x)
            return features, model[2](features)

        features, logits = forward(data(4, 3))
        yield eg.autograd.grad(logits.sum(), features, retain_graph=True)
        features.register_hook(lambda grad: grad * 2)
        features.retain_grad()
        (logits.sum() + features.sum()).backward()
        yield features.grad, state_of(model)
        model.zero_grad()
        forward(data(4, 3))[0].sum().backward()
        yield state_of(model)

    assert_as_eager(scenario)


def test_a_value_that_bypasses_a_result_is_differentiated_once():
    def scenario(compile):
        w = data(3).requires_grad_()

        @compile
        def unroll(x):
            cell, states = w * x, [x]
            cell.register_hook(lambda grad: grad.clamp(-0.5, 0.5))  # wrong if it sees its gradient in parts
            for _ in range(3):
                cell = cell + states[-1] * w
                states.append(cell.tanh())
            return states[:0:-1]

        last, *earlier = unroll(data(3, seed=1))
        yield eg.autograd.grad(last.sum(), [*earlier, w])

    assert_as_eager(scenario)


def test_a_result_that_another_does_not_use_has_no_gradient_from_it():
    left, right = eg.compile(lambda x: (x * 2, x * 3), fullgraph=True)(data(3).requires_grad_())
    with pytest.raises(RuntimeError, match="not have been used"):
        eg.autograd.grad(left.sum(), right)
