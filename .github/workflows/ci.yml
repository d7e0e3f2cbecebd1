name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  make:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        target: [lint, test, test-slow, test-libcxx, test-windows, sanitize, dist]
    steps:
      - uses: actions/checkout@v4
      - run: make ${{ matrix.target }}
      - if: matrix.target == 'dist'
        uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist/
