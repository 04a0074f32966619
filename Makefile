PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PYTEST := -m pytest --quiet --numprocesses auto --dist worksteal

# JAX 0.12 needs Python 3.12, so it has an environment of its own.
NEWER_PYTHON ?= $$(.ci/find-python 3.12)
NEWER_VENV ?= .venv-newer-jax
# What leans most on JAX: jaxprs, compiler options, donation, transformations, and each op's kernel.
NEWER_TESTS := tests/bridge tests/check tests/compile \
	$(addprefix tests/core/test_,backend.py compiler_options.py donation.py) \
	$(addprefix tests/runtime/test_,host_checks.py primitives.py promotion.py queue.py survival.py) \
	$(addprefix tests/ops/test_,jax_traps.py masked_nans.py precision.py random.py special.py) \
	tests/cli/test_kernel_cache.py tests/speed/test_lowerings.py tests/test_op_coverage.py tests/test_training.py \
	tests/test_op_table.py::test_values_gradients_and_errors_match_pytorch -k "not test_op_table or interpreted"

.PHONY: run test lint test-vjp test-newer-jax test-ops test-libraries test-models fuzz gpt2 benchmark docs

# Each extra is installed on first use, so that `make run` needs no PyTorch.
$(VENV)/installed-%: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@

$(NEWER_VENV)/installed: pyproject.toml
	test -x $(NEWER_VENV)/bin/python || { python=$(NEWER_PYTHON) && "$$python" -m venv $(NEWER_VENV); }
	$(NEWER_VENV)/bin/python -m pip install --quiet --editable ".[test]" "jax==0.12.*"
	touch $@

run: $(VENV)/installed-examples
	$(BIN)/python docs/examples/digits.py

test: $(VENV)/installed-test
	$(BIN)/python $(PYTEST) $(if $(DEVICE),--device $(DEVICE))

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-vjp: $(VENV)/installed-test
	EAGERGRAD_TEST_OPTIMIZED=1 $(BIN)/python $(PYTEST) -rfEs --every-sample tests/test_op_table.py::test_gradients_match_jax_vjp

test-newer-jax: $(NEWER_VENV)/installed
	$(NEWER_VENV)/bin/python $(PYTEST) -W error:jax:DeprecationWarning $(NEWER_TESTS)

test-ops: $(VENV)/installed-test
	$(BIN)/python $(PYTEST) --every-sample -m op_table
	$(BIN)/python $(PYTEST) --every-sample tests/nn tests/distributions

test-libraries: $(VENV)/installed-libraries
	$(BIN)/python tests/libraries/compare.py $(ARGS)

test-models: $(VENV)/installed-libraries
	$(BIN)/python tests/sweep/compare.py $(ARGS)

fuzz: $(VENV)/installed-test
	EAGERGRAD_FUZZ_PROGRAMS=20000 $(BIN)/python -m pytest --quiet tests/fuzz

gpt2: $(VENV)/installed-test
	$(BIN)/python tests/compare_gpt2.py

benchmark: $(VENV)/installed-dev
	$(BIN)/python -m benchmarks $(ARGS)

docs: $(VENV)/installed-examples
	$(BIN)/python -m eagergrad._samples.listing > docs/ops.md
	$(BIN)/python -m eagergrad._stubs
