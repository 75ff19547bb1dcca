# Lints and tests each pull request. Tests of data that may not be redistributed are reported as ignored.
name: Test

on:
  pull_request:

permissions:
  contents: read

concurrency:
  group: test-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      # The runner's image has Rust, a C compiler, Python and conda.
      - name: Lint and test
        run: tests/run
