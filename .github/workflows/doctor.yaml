# Runs once the variable SCW_DEFAULT_PROJECT_ID is set. It only reads, unless the variable DOCTOR_FIX is true.
name: Watch production

on:
  schedule:
    - cron: "17 * * * *"
  workflow_dispatch:

permissions:
  contents: read

# One run at a time, and never stopped halfway through a fix.
concurrency:
  group: poolctl-doctor-production
  cancel-in-progress: false

jobs:
  doctor:
    if: vars.SCW_DEFAULT_PROJECT_ID != '' && (vars.DOCTOR_FIX != 'true' || github.ref != 'refs/heads/main')
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
      - name: Install
        run: |
          python -m venv .venv
          .venv/bin/pip install --quiet -r requirements.txt
      - name: Look for stuck pools, drift and waiting pods
        run: .venv/bin/poolctl doctor --stack production
        env:
          SCW_ACCESS_KEY: ${{ secrets.SCW_ACCESS_KEY }}
          SCW_SECRET_KEY: ${{ secrets.SCW_SECRET_KEY }}
          SCW_DEFAULT_ORGANIZATION_ID: ${{ vars.SCW_DEFAULT_ORGANIZATION_ID }}
          SCW_DEFAULT_PROJECT_ID: ${{ vars.SCW_DEFAULT_PROJECT_ID }}

  fix:
    if: vars.SCW_DEFAULT_PROJECT_ID != '' && vars.DOCTOR_FIX == 'true' && github.ref == 'refs/heads/main'
    environment: doctor-fix  # Its secrets hold a key with KubernetesFullAccess.
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
      - name: Install
        run: |
          python -m venv .venv
          .venv/bin/pip install --quiet -r requirements.txt
      - name: Fix stuck pools, and bring parked pools back
        run: .venv/bin/poolctl doctor --stack production --fix --yes
        env:
          SCW_ACCESS_KEY: ${{ secrets.SCW_ACCESS_KEY }}
          SCW_SECRET_KEY: ${{ secrets.SCW_SECRET_KEY }}
          SCW_DEFAULT_ORGANIZATION_ID: ${{ vars.SCW_DEFAULT_ORGANIZATION_ID }}
          SCW_DEFAULT_PROJECT_ID: ${{ vars.SCW_DEFAULT_PROJECT_ID }}
