# Copy to .github/workflows/node-cost.yaml. On each pull request it plans the manifests of both
# branches, shows the change in the run's summary, and fails when the cost rises by over 10%.
#
# Set the repository variable SPOTWRIGHT_RELEASE to the URL under which a release's files lie. On GitHub
# that is the address of the repository that you get Spotwright from, then /releases/download/vVERSION.
name: Node cost

on:
  pull_request:
    paths:
      - k8s/**

permissions:
  contents: read

env:
  MANIFESTS: k8s
  SPOTWRIGHT_RELEASE: ${{ vars.SPOTWRIGHT_RELEASE }}

jobs:
  plan:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - name: Check out the pull request, merged
        uses: actions/checkout@v5
        with:
          path: head
          persist-credentials: false

      - name: Check out its base
        uses: actions/checkout@v5
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: base
          persist-credentials: false

      - name: Install Spotwright
        shell: bash
        run: |
          archive=spotwright-linux-$(uname -m).tar.gz
          mkdir "$RUNNER_TEMP/spotwright"
          cd "$RUNNER_TEMP/spotwright"
          curl --fail --silent --show-error --location --remote-name-all \
            "${SPOTWRIGHT_RELEASE:?set this repository variable}"/{"$archive",SHA256SUMS}
          sha256sum --check --ignore-missing SHA256SUMS
          tar --extract --file "$archive"
          pwd >> "$GITHUB_PATH"

      - name: Plan
        shell: bash
        run: |
          against=()
          if [[ -e "base/$MANIFESTS" ]]; then
            # Exit 3 still prints a plan, and this pull request may be the one that mends it.
            spotwright plan "base/$MANIFESTS" -o json > baseline.json || [[ $? == 3 ]]
            against=(--baseline baseline.json --fail-on-increase 10)
          fi
          spotwright plan "head/$MANIFESTS" "${against[@]}" -o markdown >> "$GITHUB_STEP_SUMMARY"
