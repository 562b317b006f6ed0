# Every target sets up what it needs, starting from any Python from 3.10 to 3.14.
PYTHON ?= python3
UV := .tools/bin/uv
BIN := .venv/bin
SYNC := $(UV) sync --quiet --frozen --inexact --python $(PYTHON) $(SYNC_OPTIONS)

.PHONY: demo test test-versions kernels quick bench bench-quick lint docs core setup browser onnxruntime

demo: core
	$(BIN)/layerplan schedule examples/orin.yaml -o out/orin.json --report out/orin.html
	@echo; echo "Open out/orin.html to see the timeline."

# One more process than cores, since many tests wait for a clock. tests/conftest.py puts the longest files first.
test: setup browser onnxruntime
	$(BIN)/pytest --numprocesses $$(($$(nproc) + 1)) --maxprocesses 4 --dist loadfile --no-loadscope-reorder

# Compiles the solvers once. With an empty cache, each process of `make test` would compile its own copy.
kernels: setup
	$(BIN)/pytest --quiet tests/contracts -k "test_answers_are_valid or test_a_seed_and_a_count"

test-versions: setup
	.ci/versions

quick: setup
	$(BIN)/pytest -m "not slow"

bench: setup
	$(BIN)/python benchmarks/run.py $(FILES) $(if $(PEER),--peer $(PEER))

# The comparisons that the README quotes, on generated instances. It needs neither PyTorch nor any outside file.
bench-quick: core
	$(SYNC) --no-dev --extra cpsat
	$(BIN)/python benchmarks/capacity.py --seeds 1
	$(BIN)/python benchmarks/scheduling_peer.py --seeds 1
	$(BIN)/python benchmarks/shops.py --only against_cpsat
	$(BIN)/python benchmarks/robots.py --only planted --count 4
	$(BIN)/python benchmarks/scheduling_speed.py --only first

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: setup
	$(BIN)/zensical build --clean
	@echo "Open out/manual/index.html."

# The main job needs no extra, and PyTorch is a download of several GB.
core: $(UV)
	$(SYNC) --no-dev
	@$(BIN)/python -m compileall -q src instances formulations heuristics reports

setup: core
	$(SYNC) --all-extras

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/python -m pip install --quiet uv

browser: setup
	@$(BIN)/python tests/support/chromium.py

onnxruntime: setup
	@$(BIN)/python tests/support/onnxruntime_c.py
