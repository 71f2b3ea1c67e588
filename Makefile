PYTHON ?= python3
BIN := .venv/bin
# `make test EXTRAS=dev` also runs the tests that need torch.
EXTRAS ?= test

.PHONY: demo test lint model

demo: .venv/installed-runtime
	$(BIN)/edgepad capture --replay samples --format table --profile

test: .venv/installed-$(EXTRAS)
	$(BIN)/pytest

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

# Rebuilds the bundled model from EDGEPAD_DATA. The MALLOC settings stop glibc from handing
# each freed tensor back to the kernel, which is slow.
TRAIN := MALLOC_MMAP_THRESHOLD_=1000000000 MALLOC_TRIM_THRESHOLD_=2000000000 OMP_NUM_THREADS=1 \
	$(BIN)/edgepad train "$${EDGEPAD_DATA:?name the labelled set}" --attacks simulated

build/first/iris-pad: | .venv/installed-train
	$(TRAIN) --out $@ --steps 28000 --locator-steps 14000 --seed 0

model: build/first/iris-pad
	$(TRAIN) --out build/iris-pad --start $< --steps 7000 --seed 1
	rm -r models/edgepad_models/default build/first
	mv build/iris-pad models/edgepad_models/default

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed-runtime: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@
