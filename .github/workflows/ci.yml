name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    # Debian has all that the tests need, and in CI a skipped test fails. The tests make namespaces
    # and cgroups, which takes a privileged container.
    container:
      image: debian:12
      options: --privileged --init
    steps:
      - name: Allow user namespaces
        run: |
          switch=/proc/sys/kernel/apparmor_restrict_unprivileged_userns
          if [ -e "$switch" ]; then echo 0 >"$switch"; fi
      - name: Install git and make
        run: apt-get update && apt-get install --yes --no-install-recommends ca-certificates git make
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Trust the checkout, which the tests clone
        run: git config --global --add safe.directory '*'
      - run: .ci/run
