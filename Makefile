PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
# `make test EXTRAS=dev` also runs the tests that need torch.
EXTRAS ?= test
SEED ?= 0

.PHONY: demo page test lint model

demo: .venv/installed-runtime
	$(BIN)/edgepad capture --replay samples --format table --profile

page: .venv/installed-serve build/page/token
	@echo "Open http://127.0.0.1:8750/#token=$$(cat build/page/token)"
	$(BIN)/edgepad serve --config examples/page.toml

build/page/token:
	mkdir -p $(@D)
	umask 077 && $(PYTHON) -c 'import secrets; print(secrets.token_hex(16))' > $@

test: .venv/installed-$(EXTRAS)
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist worksteal

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

# Rebuilds the bundled model from EDGEPAD_DATA. The MALLOC settings stop glibc from handing
# each freed tensor back to the kernel, which is slow.
model: | .venv/installed-train
	MALLOC_MMAP_THRESHOLD_=1000000000 MALLOC_TRIM_THRESHOLD_=2000000000 OMP_NUM_THREADS=1 \
	$(BIN)/edgepad train "$${EDGEPAD_DATA:?name the labelled set}" --out build/iris-pad \
		--video "$$EDGEPAD_DATA/video/tracker-2.avi" --video "$$EDGEPAD_DATA/video/tracker-3.avi" \
		--attacks simulated --steps 60000 --locator-steps 24000 --opinion-steps 3600 \
		--terms "research and evaluation only" --seed $(SEED) --jobs 2
	rm -r models/edgepad_models/default
	mv build/iris-pad models/edgepad_models/default

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed-runtime: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@
