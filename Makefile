PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test packaging benchmarks

demo: .venv/installed
	$(BIN)/hazardry demo

test: .venv/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -q -n 2

# For several interpreters: make packaging PYTHON="python3.11 python3.13"
packaging:
	tests/packaging.sh $(PYTHON)

benchmarks: .venv/installed-benchmarks
	$(BIN)/python -m benchmarks $(ARGS)

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile -e .
	touch $@

.venv/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile -e ".[$*]"
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv
