PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: run test lint test-ops test-libraries test-models fuzz gpt2 benchmark docs

# Each extra is installed on first use, so that `make run` needs no PyTorch.
$(VENV)/installed-%: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@

run: $(VENV)/installed-examples
	$(BIN)/python docs/examples/digits.py

test: $(VENV)/installed-test
	$(BIN)/python -m pytest --quiet --numprocesses auto --dist worksteal $(if $(DEVICE),--device $(DEVICE))

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-ops: $(VENV)/installed-test
	$(BIN)/python -m pytest --quiet --numprocesses auto --dist worksteal --every-sample -m op_table
	$(BIN)/python -m pytest --quiet --numprocesses auto --dist worksteal --every-sample tests/nn tests/distributions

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
