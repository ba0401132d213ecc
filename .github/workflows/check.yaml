# Needs no secret, so it runs on pull requests from forks too.
name: Check the pools

on: pull_request

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 2  # The merge commit and its base.
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
      - name: Install
        run: |
          python -m venv .venv
          .venv/bin/pip install --quiet -r requirements.txt
          echo "$PWD/.venv/bin" >> "$GITHUB_PATH"
      - name: Find the account data
        run: |
          if [ ! -f account.json ]; then
            echo "::warning::There is no account.json, so this checks a simulated account and not yours. Commit the output of poolctl account."
            poolctl sandbox --dir "$RUNNER_TEMP/simulated" run -- poolctl account > account.json
          fi
      # A stack in another Project or region has a snapshot of its own, such as account.staging.json.
      - name: Run the rules on each stack, and find a pool for each pod under k8s/
        run: |
          status=0
          for file in Pulumi.*.yaml; do
            stack=${file#Pulumi.} && stack=${stack%.yaml}
            account=account.$stack.json
            if [ ! -f "$account" ]; then account=account.json; fi
            options=(--stack "$stack" --account "$account" --format github)
            if git show "HEAD^1:./$file" > "$RUNNER_TEMP/base.yaml"; then options+=(--against "$RUNNER_TEMP/base.yaml"); fi
            if [ -d k8s ]; then options+=(-f k8s/); fi
            poolctl check "${options[@]}" || status=$?
          done
          exit "$status"
      - name: Preview each stack in the sandbox, with both packs
        run: |
          for file in Pulumi.*.yaml; do
            stack=${file#Pulumi.} && stack=${stack%.yaml}
            account=account.$stack.json
            if [ ! -f "$account" ]; then account=account.json; fi
            poolctl sandbox --dir "$RUNNER_TEMP/stack-$stack" --account "$account" --stack "$stack" preview
          done
