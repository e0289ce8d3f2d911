# Every target sets up what it needs in .venv. Only Python 3.11 or later is required.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
DATA = $(SPARSEFACE_DATA)

.PHONY: demo test test-web fit papers accuracy albums speed

demo: $(VENV)/base $(VENV)/kernels
	$(BIN)/sparseface demo

test: $(VENV)/dev $(VENV)/kernels
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

# Also needs Chromium on the PATH.
test-web: $(VENV)/browser $(VENV)/kernels
	$(BIN)/pytest tests/web/browser

fit: $(VENV)/torch $(VENV)/kernels
	OPENBLAS_NUM_THREADS=1 $(BIN)/python benchmarks/fit.py $(ONLY)

papers: $(VENV)/base $(VENV)/kernels
	$(BIN)/sparseface reproduce all --out reports/papers \
		$(foreach set,att_faces CroppedYale cmu mfr2,--data "$(DATA)/$(set).zip")

accuracy: $(VENV)/base $(VENV)/kernels
	OPENBLAS_NUM_THREADS=1 $(BIN)/python benchmarks/accuracy.py $(ONLY)

albums: $(VENV)/base $(VENV)/kernels
	OPENBLAS_NUM_THREADS=1 $(BIN)/python benchmarks/albums.py $(ONLY)

speed: $(VENV)/dev $(VENV)/kernels
	$(BIN)/python benchmarks/speed.py $(ONLY)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

$(VENV)/torch: $(VENV)/base
	$(BIN)/python -m pip install --quiet --editable ".[fit]"
	touch $@

$(VENV)/browser: $(VENV)/dev
	$(BIN)/python -m pip install --quiet playwright
	touch $@

# numba's cache misses an edit to a kernel or constant that another file uses.
$(VENV)/kernels: $(wildcard $(addprefix src/sparseface/,lanes.py solvers/kernels/*.py vision/*.py)) | $(BIN)/python
	find src -name '*.nb[ic]' -delete
	touch $@
