# Runs once the variable PULUMI_BACKEND_URL is set.
name: Deploy production

on:
  pull_request:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

# Deploys run one at a time and in order, and none is dropped or stopped halfway.
# Each pull request's previews have a queue of their own, so they never hold a deploy up.
concurrency:
  group: pulumi-production${{ github.event_name == 'pull_request' && github.ref || '' }}
  cancel-in-progress: false
  queue: max

env:
  GITHUB_TOKEN: ${{ github.token }}  # Pulumi downloads its plugins from GitHub, which limits anonymous requests.
  PULUMI_BACKEND_URL: ${{ vars.PULUMI_BACKEND_URL }}
  PULUMI_CONFIG_PASSPHRASE: ${{ secrets.PULUMI_CONFIG_PASSPHRASE }}
  PULUMI_ACCESS_TOKEN: ${{ secrets.PULUMI_ACCESS_TOKEN }}  # For Pulumi Cloud.
  # For state in Scaleway Object Storage. The key's preferred Project must be the bucket's.
  AWS_ACCESS_KEY_ID: ${{ secrets.SCW_ACCESS_KEY }}
  AWS_SECRET_ACCESS_KEY: ${{ secrets.SCW_SECRET_KEY }}
  SCW_ACCESS_KEY: ${{ secrets.SCW_ACCESS_KEY }}
  SCW_SECRET_KEY: ${{ secrets.SCW_SECRET_KEY }}
  SCW_DEFAULT_ORGANIZATION_ID: ${{ vars.SCW_DEFAULT_ORGANIZATION_ID }}
  SCW_DEFAULT_PROJECT_ID: ${{ vars.SCW_DEFAULT_PROJECT_ID }}

jobs:
  preview:
    # Forks and Dependabot get no secrets.
    if: >-
      vars.PULUMI_BACKEND_URL != '' && github.actor != 'dependabot[bot]'
      && (github.event_name != 'pull_request' || github.event.pull_request.head.repo.full_name == github.repository)
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: pulumi/actions@v7
        with:
          pulumi-version: ^3.258.0
      - name: Install
        run: |
          python -m venv .venv
          .venv/bin/pip install --quiet -r requirements.txt
          .venv/bin/poolctl packs packs
      - name: Preview
        run: pulumi preview --stack production --diff --policy-pack packs/kapsule --policy-pack packs/dra

  up:
    if: github.event_name != 'pull_request' && github.ref == 'refs/heads/main'
    needs: preview
    environment: "production"
    runs-on: ubuntu-latest
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: pulumi/actions@v7
        with:
          pulumi-version: ^3.258.0
      - name: Install
        run: |
          python -m venv .venv
          .venv/bin/pip install --quiet -r requirements.txt
          .venv/bin/poolctl packs packs
      - name: Up
        run: pulumi up --stack production --yes --policy-pack packs/kapsule --policy-pack packs/dra
