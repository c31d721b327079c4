# What the checks of other systems share. They run on Linux x86-64, after `make install EXTRAS=test,lint`.
set -euo pipefail
cd "$(dirname "$0")/.."
bin=$PWD/${VENV:-.venv}/bin
work=$PWD/build/$(basename "$0")
export PATH=$bin:$PATH PIP_QUIET=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore
unset PYTHONDONTWRITEBYTECODE # Or each emulated process would compile its modules anew.
mkdir -p "$work"

# The tests that hold the core to its twins and its oracles, and the files to those of other systems.
core_tests=(
    tests/training/test_{golden,engines_agree,unigram_training}.py tests/text/test_{splitting,patterns,stages}.py
    tests/reading/test_quick_ways.py tests/encoding/test_{dropout,whole_words}.py tests/api/test_logprobs.py
    tests/rules/test_rules.py tests/test_{compatibility,same_bytes}.py
    # These spend their time in Python, which emulation makes ten times as slow, or they need the host's compiler.
    -k 'not ((golden and reference) or chains or every_character or the_corpora or unicode_table or native_allocation)'
)

# python_for PLATFORM: prints the folder of conda-forge's Python for it.
python_for() {
    local prefix=$PWD/build/python-$1
    [ -d "$prefix/conda-meta" ] || CONDA_OVERRIDE_GLIBC=2.28 CONDA_OVERRIDE_OSX=11.0 micromamba create --yes --quiet \
        --prefix "$prefix" --platform "$1" --override-channels --channel conda-forge python=3.12 >&2
    echo "$prefix"
}

# zig_for TARGET: prints the path of a C++ compiler for it. Zig brings Clang, libc++ and each system's headers.
zig_for() {
    [ -d build/zig ] || pip install --target build/zig ziglang==0.17.1
    # For macOS, its linker makes no bundles, and takes no list of the symbols that Python will supply.
    cat >"$work/c++-$1" <<END
#!/usr/bin/env bash
set -- "\${@/#-bundle/-shared}"
exec "$PWD/build/zig/ziglang/zig" c++ -target $1 "\${@/#-Wl,@*/-Wl,-undefined,dynamic_lookup}"
END
    chmod +x "$work/c++-$1"
    echo "$work/c++-$1"
}

# build_core FOLDER CMAKE_ARGUMENTS...
build_core() {
    cmake -S . -B "$1" -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=Release -DCTOK_WARNINGS_AS_ERRORS=ON \
        -Dnanobind_DIR="$(python -m nanobind --cmake_dir)" "${@:2}" >/dev/null
    ninja -C "$1" --quiet
}

# cross_build FOLDER SYSTEM PROCESSOR COMPILER PYTHON_HEADERS CMAKE_ARGUMENTS...
cross_build() {
    build_core "$1" -DCMAKE_SYSTEM_NAME="$2" -DCMAKE_SYSTEM_PROCESSOR="$3" -DCMAKE_CXX_COMPILER="$4" \
        -DPython_EXECUTABLE="$(python_for linux-64)/bin/python" -DPython_INCLUDE_DIR="$5" "${@:6}"
}

# install_for SITE_PACKAGES NAME_OF_CORE PIP_ARGUMENTS...: our package, what it needs, and the test extra.
install_for() {
    if [ ! -d "$1/pytest" ]; then
        python -c 'import tomllib; project = tomllib.load(open("pyproject.toml", "rb"))["project"]
print(*project["dependencies"], *project["optional-dependencies"]["test"], sep="\n")' >"$work/requirements.txt"
        pip install --target "$1" --python-version 3.12 --only-binary :all: --requirement "$work/requirements.txt" "${@:3}"
    fi
    rm -rf "$1/complex_tokenization"
    cp -r src/complex_tokenization "$bin"/../lib/*/site-packages/complex_tokenization-*.dist-info "$1"
    cp "$work"/_native*.so "$1/complex_tokenization/base/$2" # The build names it for the host.
}
