# Every target sets up what it needs, starting from Python 3.11.
PYTHON ?= python3
UV := .tools/bin/uv
BIN := .venv/bin

.PHONY: demo test bench lint setup browser

demo: setup
	$(BIN)/layerplan schedule examples/robot.yaml -o out/robot.json --report out/robot.html
	@echo; echo "Open out/robot.html to see the timeline."

test: setup browser
	$(BIN)/pytest

bench: setup
	$(BIN)/python benchmarks/run.py $(FILES) $(if $(PEER),--peer $(PEER))

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: $(UV)
	$(UV) sync --quiet --frozen --inexact --all-extras --python $(PYTHON)
	@$(BIN)/python -m compileall -q src instances formulations heuristics reports

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/python -m pip install --quiet uv

browser: setup
	@$(BIN)/python tests/support/chromium.py
