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

# What needs the engine or Kubernetes' programs, and the slowest files of the rest.
NOT_UNIT := \
	tests/e2e \
	tests/package \
	tests/released \
	tests/test_docs.py \
	tests/test_project.py \
	tests/capacity/manifests/test_files.py::test_the_real_kubectl_reads_it_so \
	tests/policies/dra/test_pack.py \
	tests/policies/rules/test_advice.py \
	tests/policies/test_agreement.py \
	tests/policies/test_raw_programs.py \
	tests/poolctl/test_commands_agree.py \
	tests/poolctl/test_doctor_fix.py \
	tests/poolctl/test_faults.py \
	tests/poolctl/test_init.py \
	tests/poolctl/test_main.py \
	tests/poolctl/test_metrics.py \
	tests/pools/test_disruption.py \
	tests/pools/test_edit_properties.py \
	tests/pools/test_in_cluster.py \
	tests/pools/test_outages.py \
	tests/pools/test_program.py \
	tests/pools/test_stack_file.py::test_the_pulumi_cli_reads_as_we_do \
	tests/sandbox/test_autoscaler.py \
	tests/sandbox/test_control_plane.py \
	tests/sandbox/test_runner.py

test-unit: setup
	@$(BIN)/pytest -q -n auto --dist loadfile $(foreach each,$(NOT_UNIT),--ignore $(each) --deselect $(each))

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
