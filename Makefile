PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test quick lowest lint servers bench docs

demo: .venv/installed
	$(BIN)/veilmark demo

test: servers
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal $(ARGS)

quick: .venv/installed-dev
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal -m 'not slow' $(ARGS)

# The tests, with each dependency at the lowest version that pyproject.toml allows.
lowest: servers
	$(PYTHON) -m venv --clear .venv/lowest
	sed -n 's/.*"\([a-z][a-z0-9-]*\)\(\[.*\]\)\{0,1\}>=\([0-9.]*\).*/\1==\3/p' pyproject.toml > .venv/lowest/pins.txt
	.venv/lowest/bin/python -m pip install --quiet --constraint .venv/lowest/pins.txt --editable '.[dev]'
	.venv/lowest/bin/pytest -n auto --maxprocesses 4 --dist worksteal $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff check --preview --select SLF001,PLC2701 tests
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

servers: .venv/installed-dev
	$(BIN)/python -m tests.support.programs

docs: .venv/installed-dev
	$(BIN)/python -m docs.tools $(ARGS)

bench: .venv/installed-dev
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Veilmark needs Python 3.11 or later: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ .venv/installed
