# Builds and tests the wheels. pyproject.toml has their settings.
name: Wheels

on:
  workflow_dispatch:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  wheels:
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, macos-15-intel, windows-latest]
    runs-on: ${{ matrix.system }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install "cibuildwheel>=3.2"
      - name: A wheel for each Python
        run: cibuildwheel
      - name: One on the stable ABI, for Pythons that come later
        run: cibuildwheel
        env:
          CIBW_BUILD: cp312-*
          CIBW_CONFIG_SETTINGS: wheel.py-api=cp312
      - uses: actions/upload-artifact@v5
        with:
          name: wheels-${{ matrix.system }}
          path: wheelhouse/*.whl
