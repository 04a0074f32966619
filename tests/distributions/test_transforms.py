"""Transforms, constraints and the registries that link them, beside PyTorch."""

import copy
import pickle

import pytest
from side_by_side import matches_pytorch, outcome, sample

# Each takes the namespace and a positive tensor of shape (3,).
TRANSFORMS = {
    "Abs": lambda D, b: D.AbsTransform(),
    "Affine": lambda D, b: D.AffineTransform(1.0, -b, event_dim=1),
    "Cat": lambda D, b: D.CatTransform([D.ExpTransform(), D.TanhTransform()], -1, [1, 2]),
    "Cat-events": lambda D, b: D.CatTransform([D.ExpTransform(), D.AffineTransform(0, 2, 1)], -1, [1, 2]),
    "Compose": lambda D, b: D.ComposeTransform([D.ExpTransform(), D.PowerTransform(-b), D.StickBreakingTransform()]),
    "CorrCholesky": lambda D, b: D.CorrCholeskyTransform(),
    "CumulativeDistribution": lambda D, b: D.CumulativeDistributionTransform(D.Normal(0.0, b)),
    "Independent": lambda D, b: D.IndependentTransform(D.SigmoidTransform(), 2),
    "LowerCholesky": lambda D, b: D.LowerCholeskyTransform(),
    "PositiveDefinite": lambda D, b: D.PositiveDefiniteTransform(),
    "Reshape": lambda D, b: D.ReshapeTransform((3, 3), (9,)),
    "Softmax": lambda D, b: D.SoftmaxTransform(),
    "Softplus": lambda D, b: D.SoftplusTransform(),
    "Stack": lambda D, b: D.StackTransform([D.ExpTransform(), D.SigmoidTransform()], 0),
    "StickBreaking": lambda D, b: D.StickBreakingTransform(),
}
CONSTRAINTS = {
    **{
        name: lambda C, name=name: getattr(C, name)
        for name in (
            *("boolean", "corr_cholesky", "lower_cholesky", "lower_triangular", "nonnegative", "nonnegative_integer"),
            *("one_hot", "positive", "positive_definite", "positive_semidefinite", "real", "real_vector", "simplex"),
            *("square", "symmetric", "unit_interval"),
        )
    },
    "less_than": lambda C: C.less_than(0.5),
    "interval": lambda C: C.interval(-1, 0.5),
    "half_open_interval": lambda C: C.half_open_interval(0, 1),
    "independent": lambda C: C.independent(C.greater_than(-1), 2),
    "cat": lambda C: C.cat([C.positive, C.less_than(0)], -1, [1, 2]),
    "stack": lambda C: C.stack([C.positive, C.unit_interval], 0),
}


@pytest.mark.parametrize("name", TRANSFORMS)
@matches_pytorch
def test_values_inverses_and_jacobians(torch, name):
    x = sample(torch, 2, 3, 3)
    transform = TRANSFORMS[name](torch.distributions, 1 + sample(torch, 3, grad=False).abs())
    y = transform(x)
    yield y, transform.inv(y), torch.autograd.grad((y * y).sum(), x, retain_graph=True)
    yield outcome(transform.log_abs_det_jacobian, x, y), outcome(transform.inv.log_abs_det_jacobian, y, x)
    yield transform.forward_shape(x.shape), transform.inverse_shape(y.shape), transform.inv.forward_shape(y.shape)
    yield transform.bijective, repr(transform.domain), repr(transform.codomain), repr(transform), repr(transform.inv)
    yield outcome(lambda: transform.event_dim), outcome(lambda: transform.sign)
    inverse, cached = transform.inv, transform.with_cache()
    yield inverse is transform.inv, inverse.inv is transform, cached.inv(cached(x)) is x
    yield pickle.loads(pickle.dumps(transform))(x), copy.deepcopy(transform)(x)


@pytest.mark.parametrize("name", CONSTRAINTS)
@matches_pytorch
def test_constraints_and_their_transforms(torch, name):
    constraint, x = CONSTRAINTS[name](torch.distributions.constraints), sample(torch, 2, 3, 3, grad=False)
    yield repr(constraint), constraint.is_discrete, constraint.event_dim
    yield constraint.check(x), constraint.check(torch.eye(3).expand(2, 3, 3))
    for registry in (torch.distributions.transform_to, torch.distributions.biject_to):
        transform = outcome(registry, constraint)
        yield repr(transform)
        if transform is not NotImplementedError:
            yield transform(x), constraint.check(transform(x))


@matches_pytorch
def test_a_registry_takes_new_constraints(torch):
    D = torch.distributions

    class Negative(D.constraints.Constraint):
        pass

    registry = D.constraint_registry.ConstraintRegistry()
    yield outcome(registry, Negative()), outcome(registry.register, int, print)
    registry.register(Negative())(lambda _: D.AffineTransform(0, -1))
    yield registry(Negative())(torch.ones(2))


@matches_pytorch
def test_what_is_refused(torch):
    D, C = torch.distributions, torch.distributions.constraints
    yield outcome(lambda: C.dependent.event_dim), C.dependent(event_dim=1).event_dim, outcome(C.independent, C.real, -1)
    yield outcome(D.ReshapeTransform, (2,), (3,)), outcome(D.CorrCholeskyTransform().forward_shape, (4,))
    yield outcome(D.StackTransform([D.ExpTransform()]), torch.ones(2)), outcome(D.CatTransform, [1])
    yield outcome(D.IndependentTransform(D.ExpTransform(), 2), torch.ones(2))


@pytest.mark.parametrize("diag", [-2, -1, 0, 1, 2])
@matches_pytorch
def test_triangles_as_vectors(torch, diag):
    vector = torch.distributions.utils.tril_matrix_to_vec(sample(torch, 2, 4, 4), diag)
    yield vector, torch.distributions.utils.vec_to_tril_matrix(vector, diag)
