PYTHON ?= $(shell command -v python3.11 || echo python3)
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --constraint constraints.txt --editable

.PHONY: install train test lint wheel

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(PIP) .
	touch $@

.venv/installed-dev: .venv/installed
	$(PIP) '.[dev]'
	touch $@

train: .venv/installed
	$(BIN)/todflow train configs/demo.yaml

# Set TODFLOW_TEST_DATA to a folder with sgd.zip and multiwoz/ to include the tests on real data.
test: .venv/installed-dev
	$(BIN)/pytest

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel: .venv/installed-dev
	rm -rf dist
	$(BIN)/pip wheel --quiet --no-deps --wheel-dir dist .
	PYTHON=$(PYTHON) .ci/installed "$(CURDIR)"/dist/*.whl
