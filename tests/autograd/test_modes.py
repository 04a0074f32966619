"""Grad modes, inference mode, anomaly mode, and a tensor's own flags."""

import warnings

import pytest
from side_by_side import matches_pytorch, outcome, sample

import eagergrad as eg


@matches_pytorch
def test_switches_as_blocks_calls_and_decorators(torch):
    autograd = torch.autograd
    with autograd.no_grad():
        yield torch.is_grad_enabled(), autograd.enable_grad()(torch.is_grad_enabled)()
        with autograd.set_grad_enabled(True):
            yield torch.is_grad_enabled()
    decorated = autograd.grad_mode.set_grad_enabled(False)(torch.is_grad_enabled)
    yield torch.is_grad_enabled(), decorated(), torch.no_grad(torch.is_grad_enabled)()
    torch.set_grad_enabled(False)
    yield torch.is_grad_enabled()
    torch.set_grad_enabled(True)
    yield outcome(torch.set_grad_enabled, 1)
    with autograd.set_multithreading_enabled(False):
        yield autograd.is_multithreading_enabled()
    yield autograd.is_multithreading_enabled()


@matches_pytorch
def test_a_decorated_generator_keeps_its_mode_to_itself(torch):
    @torch.no_grad()
    def echo():
        try:
            sent = yield torch.is_grad_enabled()
            yield sent, torch.is_grad_enabled()
        except KeyError:
            yield "caught", torch.is_grad_enabled()

    generator = echo()
    yield next(generator), torch.is_grad_enabled(), generator.send(3), generator.throw(KeyError())


@matches_pytorch
def test_inference_tensors(torch):
    x = sample(torch, 2)
    with torch.autograd.inference_mode():
        made, view = x * 2, x[:1]
        aliases = x.data, x.detach()
        with torch.enable_grad():
            yield x * 2
    for tensor in (made, view, *aliases, made[:1], made.data, made + 1):
        yield tensor.is_inference(), tensor.requires_grad, tensor._is_view()
    yield made + x
    for call, phrase in [
        (lambda: made * x, "Inference tensors cannot be saved for backward"),
        (lambda: made.requires_grad_(), "Setting requires_grad=True on inference tensor"),
        (lambda: made._version, "do not track version counter"),
        (lambda: view.mul_(2), "A view was created in inference mode"),
        (lambda: made.add_(1), "Inplace update to inference tensor"),
    ]:
        with pytest.raises(RuntimeError, match=phrase):
            call()


@matches_pytorch
def test_flags_and_grad_assignment(torch):
    x = sample(torch, 2)
    for tensor in (x.detach(), x * 2, x.long()):
        yield [outcome(setattr, tensor, "requires_grad", flag) for flag in (True, False, 1)]
        yield [outcome(tensor.requires_grad_, flag) for flag in (True, False, 1)]
    yield [outcome(setattr, x, "grad", grad) for grad in (x, x[:1], x.float(), 3, x * 2, None)]
    with pytest.warns(UserWarning, match="not a leaf Tensor is being accessed"):
        yield (x * 2).grad
    leaf = torch.autograd.Variable(x * 2, requires_grad=True)
    yield leaf, leaf.is_leaf, isinstance(x, torch.autograd.Variable), outcome(torch.autograd.variable, 1)


def root_of_zero(torch):
    return (sample(torch, 2) * 0).sqrt() * 0  # the line that makes a NaN


@pytest.mark.filterwarnings("ignore:Anomaly Detection has been enabled")
@matches_pytorch
def test_anomaly_mode_shows_the_forward_line(torch):
    with torch.autograd.detect_anomaly(), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        with pytest.raises(RuntimeError, match="Function 'SqrtBackward0' returned nan values in its 0th output"):
            root_of_zero(torch).sum().backward()
    assert "the line that makes a NaN" in str(caught[0].message)
    with torch.autograd.anomaly_mode.set_detect_anomaly(True, check_nan=False):
        root_of_zero(torch).sum().backward()
        yield torch.is_anomaly_enabled(), torch.is_anomaly_check_nan_enabled()
    yield torch.is_anomaly_enabled(), torch.is_anomaly_check_nan_enabled()


@pytest.mark.filterwarnings("ignore:Error detected")
def test_an_overwritten_save_names_the_writer_and_in_anomaly_mode_its_line():
    def overwrite():
        y = sample(eg, 2).exp()
        y[:1].clamp_(max=0)  # the line that writes
        y.sum().backward()

    with pytest.raises(RuntimeError, match=r"modified by an inplace operation.* wrote was clamp\w*_"):
        overwrite()
    with eg.autograd.set_detect_anomaly(True), pytest.raises(RuntimeError, match="the line that writes"):
        overwrite()
