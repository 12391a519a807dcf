PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test check install

# Show, train, compare, export, fly and report. Each run has a folder of its own, so none is lost.
demo: OUT := demo/$(shell date +%Y%m%d-%H%M%S)
demo: install
	$(BIN)/uavmec show town --out $(OUT)/town.png
	$(BIN)/uavmec train town --seconds 60 --out $(OUT)/run
	$(BIN)/uavmec export $(OUT)/run --out $(OUT)/model.onnx
	$(BIN)/uavmec fly town --policy $(OUT)/model.onnx --seconds 120 --speed 10 --log $(OUT)/flight.mcap
	$(BIN)/uavmec report $(OUT)/flight.mcap --out $(OUT)/report.html

# Most of a flight test is waiting, so there are more workers than cores.
test: install
	$(BIN)/pytest -n 4 --dist worksteal $(ARGS)

check: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/installed

.venv/installed: pyproject.toml
	@echo "Installing into .venv/; the first time takes a few minutes."
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --no-compile --editable '.[dev]'
	touch $@
