PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c requirements.lock

.PHONY: demo test lint benchmark lock

demo: .venv/.installed
	$(BIN)/tokenpace demo $(ARGS)

test: lint
	$(BIN)/python -m tests.support.real_parts
	$(BIN)/python -m pytest -m 'not timed' --numprocesses auto --maxprocesses 4 --dist loadfile
	$(BIN)/python -m pytest -m timed

lint: .venv/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

benchmark: .venv/.installed-dev
	$(BIN)/python -m tests.benchmarks.accuracy
	$(BIN)/python -m tests.benchmarks.coverage
	$(BIN)/python -m tests.benchmarks.verdicts
	$(BIN)/python -m tests.benchmarks.drift
	$(BIN)/python -m tests.benchmarks.importing
	$(BIN)/python -m tests.benchmarks.build

# Needs uv.
lock:
	uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 \
		--no-header --no-annotate --quiet -o requirements.lock

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit("tokenpace needs Python 3.11 or later. Try make PYTHON=python3.12" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml requirements.lock | $(BIN)/python
	$(INSTALL) -e .
	@touch $@

.venv/.installed-dev: pyproject.toml requirements.lock | $(BIN)/python
	$(INSTALL) -e '.[dev]'
	@touch $@ .venv/.installed
