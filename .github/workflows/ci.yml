name: CI

on: [push, pull_request]

permissions:
  contents: read

jobs:
  step:
    strategy:
      fail-fast: false
      matrix:
        step: [lint, 15, 16, 17, 18, 19, unsupported, assert, arm64, packages,
               release, neighbours]
    name: ${{ matrix.step }}
    runs-on: ubuntu-latest
    container:
      image: debian:bookworm
      # Crash tests wait for killed servers, which something has to reap.
      options: --init
    timeout-minutes: 60
    steps:
      - name: Install what the actions need
        run: |
          apt-get update
          apt-get install -y --no-install-recommends bzip2 ca-certificates git
          git config --system --add safe.directory '*'
      - uses: actions/checkout@v4
        with:
          # The release step builds an earlier commit.
          fetch-depth: 0
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - uses: actions/cache@v4
        if: matrix.step == 'assert'
        with:
          path: /var/cache/seqlocal/postgresql-assert
          key: assert-${{ hashFiles('scripts/assert-server') }}
      - run: .ci/run ${{ matrix.step }}
