# Needs Python 3.11 or later and make. Each target sets up the rest.
export PATH := $(CURDIR)/.venv/bin:$(PATH)
BIN := .venv/bin

.PHONY: help demo test lowest chaos bench format pin screenshot

help:
	@echo "make demo        try Sayso, with local stand-ins for Slack and Teams"
	@echo "make test        lint, check types and run the tests"
	@echo "make lowest      test the client on the oldest dependencies that it allows"
	@echo "make bench       measure Sayso and its peers, in about 20 minutes"
	@echo "make chaos       run 5,000 requests under faults; ARGS='--seed 2' varies it"
	@echo "make format      mend what the linter can"
	@echo "make pin         remake the requirements files from pyproject.toml"
	@echo "make screenshot  remake docs/images/demo.png"

demo: .venv/requirements.installed
	@scripts/need redis-server
	@$(BIN)/sayso demo

test: .venv/requirements-dev.installed
	@scripts/need redis-server chromium
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --dist worksteal -n auto --maxprocesses 8

LOWEST = $(CURDIR)/.venv/lowest
lowest: .venv/requirements-dev.installed
	@scripts/need redis-server
	$(BIN)/python -m venv --clear $(LOWEST)
	sed -n '/^dependencies/,/^]/s/ *"\(.*\)>=\(.*\)",/\1==\2/p' pyproject.toml > $(LOWEST)/pins.txt
	$(LOWEST)/bin/python -m pip install --quiet --disable-pip-version-check -r $(LOWEST)/pins.txt -e .
	LOWEST_PYTHON=$(LOWEST)/bin/python $(BIN)/pytest tests/client/test_lowest.py

bench: .venv/requirements.installed
	@scripts/need redis-server
	@$(BIN)/python -m benchmarks $(ARGS)

chaos: .venv/requirements.installed
	@scripts/need redis-server
	$(BIN)/python -m chaos $(ARGS)

format: .venv/requirements-dev.installed
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

# Pins stay as they are where they still fit. `make pin ARGS=--upgrade` moves them on.
COMPILE = $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-annotate \
	--custom-compile-command "make pin" $(ARGS)
pin: | $(BIN)/uv
	echo '-e .[bot]' | $(COMPILE) - -o requirements.txt
	$(COMPILE) requirements.txt pyproject.toml --all-extras --group dev -o requirements-dev.txt

screenshot: .venv/requirements-dev.installed
	@scripts/need redis-server chromium
	$(BIN)/python scripts/screenshot.py

.venv/%.installed: %.txt pyproject.toml | $(BIN)/pip
	@echo "Installing the packages in $< into .venv."
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check -r $<
	@touch $@

$(BIN)/uv: | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv

$(BIN)/pip:
	@scripts/need venv
