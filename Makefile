PYTHON ?= python3
BIN := .venv/bin
# `make test EXTRAS=dev` also runs the tests that need torch.
EXTRAS ?= test

.PHONY: demo test lint

demo: .venv/installed-runtime
	$(BIN)/edgepad capture --replay samples --format table --profile

test: .venv/installed-$(EXTRAS)
	$(BIN)/pytest

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed-runtime: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@
