PYTHON ?= python3
BIN := .venv/bin
CHECKOV ?= .venv-checkov/bin/checkov
READY := .venv/.ready

.PHONY: bench docs test-package setup demo test test-unit test-real test-autoscaler test-cloud-sdks lint

setup: $(READY)

$(READY): pyproject.toml requirements.txt requirements-dev.txt
	@echo "Installing into .venv (about a minute)"
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -r requirements.txt -r requirements-dev.txt
	@$(BIN)/python -m compileall -q capacity policies pools poolctl
	@touch $@

demo: setup
	@$(BIN)/python scripts/demo.py

test: setup
	$(BIN)/pytest -n auto --dist loadfile --ignore tests/package

# Pulumi downloads the real provider plugins, unless they are on PATH.
test-real: setup
	KAPSULE_POOLS_REAL_PLUGINS=1 $(BIN)/pytest tests/e2e

# Needs `cluster-autoscaler` on PATH. docs/sandbox.md says which releases have been run.
test-autoscaler: setup
	$(BIN)/pytest tests/autoscaler

# The other clouds' SDKs are large, so they get an environment of their own.
.venv-cloud-sdks/.ready: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check --no-compile -e '.[cloud-sdks]'
	@touch $@

test-cloud-sdks: .venv-cloud-sdks/.ready
	$(<D)/bin/pytest tests/cloud_sdks

test-package: setup
	$(BIN)/pytest tests/package

# Checkov is only something to compare with, so it gets an environment of its own.
.venv-checkov/bin/checkov:
	$(PYTHON) -m venv .venv-checkov
	.venv-checkov/bin/pip install --quiet --disable-pip-version-check checkov

# `make bench PARTS="checkov preview"` runs only those.
bench: setup $(CHECKOV)
	CHECKOV=$(CHECKOV) $(BIN)/python -m bench $(PARTS)

docs: setup
	$(BIN)/python -m scripts.generate

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
