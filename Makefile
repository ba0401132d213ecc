PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: bench docs test-package setup demo test test-real lint

setup: $(READY)

$(READY): pyproject.toml requirements.txt requirements-dev.txt
	@echo "Installing into .venv (about a minute)"
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --no-compile -r requirements.txt -r requirements-dev.txt
	@touch $@

demo: setup
	@$(BIN)/python scripts/demo.py

test: setup
	$(BIN)/pytest -n auto --dist loadfile --ignore tests/package

# Pulumi downloads the real provider plugins, unless they are on PATH.
test-real: setup
	KAPSULE_POOLS_REAL_PLUGINS=1 $(BIN)/pytest tests/e2e

test-package: setup
	$(BIN)/pytest tests/package

bench: setup
	$(BIN)/python -m bench

docs: setup
	$(BIN)/python -m scripts.generate

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
