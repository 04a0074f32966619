import pytest

from eagergrad._core.kernel import Kernel


@pytest.fixture
def launches(monkeypatch):
    """The names of the kernels that have been launched."""
    names = []

    def counted(method):
        return lambda kernel, *args, **kwargs: names.append(kernel.name) or method(kernel, *args, **kwargs)

    monkeypatch.setattr(Kernel, "run", counted(Kernel.run))
    monkeypatch.setattr(Kernel, "run_into", counted(Kernel.run_into))
    return names
