# shellcheck shell=bash
# Sourced by the other scripts: installs what is missing, and says so first.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit
# Nothing in it is built from our own code, so checkouts can share it.
TOOLS_DIR=${TOOLS_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/cpp-debugger-mcp-tools}
TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target}
export TOOLS_DIR TARGET_DIR PATH="$PATH:$HOME/.cargo/bin"

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

has() {
    grep -Eq "^${1//+/\\+}(-[0-9]+)?$" <<<"$(compgen -c "$1")"
}

has_header() {
    echo "#include <$1>" | g++ -x c++ -E - >/dev/null 2>&1
}

has_libcxx() {
    local compiler
    compiler=$(command -v clang++-19 || command -v clang++) &&
        echo '#include <string>
int main() {}' | "$compiler" -x c++ -stdlib=libc++ -fsanitize=address - -o /dev/null 2>/dev/null
}

# install NEED...: each is one of gdb, gdbserver, lldb, g++, clang, python, shellcheck, valgrind, libraries and frameworks.
install() {
    local need missing=() packages=() llvm=""
    for need in "$@"; do
        case $need in
            clang) has_libcxx ;;
            libraries) has protoc && pkg-config --exists Qt5Core Qt6Core eigen3 absl_base nlohmann_json protobuf ncurses &&
                has_header boost/version.hpp && [ -d /usr/lib/debug/.build-id ] ;;
            frameworks) has cmake && [ -d /usr/src/googletest ] && pkg-config --exists gmock && has_header doctest/doctest.h &&
                [ -e "$(g++ -print-file-name=libboost_unit_test_framework.so)" ] ;;
            python) python3 -c 'import ensurepip, venv' 2>/dev/null ;;
            *) has "$need" ;;
        esac || missing+=("$need")
    done
    if [ ${#missing[@]} -gt 0 ]; then
        if ! command -v apt-get >/dev/null; then
            echo "Please install these with your package manager, and run this again: ${missing[*]}" >&2
            exit 1
        fi
        echo "Missing: ${missing[*]}. Installing with apt-get."
        as_root apt-get update -qq
        # Debian 12's plain lldb is 14, and its LLDB packages conflict with one another, so take one version of all.
        if apt-cache show lldb-19 >/dev/null 2>&1; then llvm=-19; fi
        for need in "${missing[@]}"; do
            case $need in
                lldb) packages+=("lldb$llvm" "python3-lldb$llvm") ;;
                clang) packages+=("clang$llvm" "libc++$llvm-dev" "libc++abi$llvm-dev" "libclang-rt$llvm-dev") ;;
                libraries) packages+=(pkg-config libc6-dbg qtbase5-dev qt6-base-dev libeigen3-dev libabsl-dev libboost-dev
                    nlohmann-json3-dev libprotobuf-dev protobuf-compiler libncurses-dev) ;;
                frameworks) packages+=(pkg-config cmake googletest libgmock-dev doctest-dev libboost-test-dev) ;;
                python) packages+=(python3 python3-venv) ;;
                *) packages+=("$need") ;;
            esac
        done
        as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${packages[@]}" >/dev/null
    fi
    if ! command -v cargo >/dev/null; then
        echo "Rust 1.89 or later is needed; get it from https://rustup.rs, and run this again." >&2
        exit 1
    fi
}

# debian_packages PACKAGE...: for what only Debian's own packages are known to provide.
debian_packages() {
    local package missing=()
    if ! command -v dpkg-query >/dev/null; then
        echo "This needs Debian 12, with these packages: $*" >&2
        exit 1
    fi
    for package in "$@"; do
        [ "$(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
    done
    if [ ${#missing[@]} -gt 0 ]; then
        echo "Missing: ${missing[*]}. Installing with apt-get."
        as_root apt-get update -qq
        as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
    fi
}

# python_tools NAME PACKAGE...: a virtual environment in $TOOLS_DIR/NAME.
python_tools() {
    local folder=$TOOLS_DIR/$1
    shift
    if [ "$(cat "$folder/installed" 2>/dev/null)" != "$*" ]; then
        echo "Installing $* into $folder."
        python3 -m venv "$folder"
        "$folder/bin/pip" install -q "$@"
        echo "$*" >"$folder/installed"
    fi
}

# conda_tools NAME PACKAGE...: packages from conda-forge in $TOOLS_DIR/NAME.
conda_tools() {
    local folder=$TOOLS_DIR/$1
    shift
    # The list is written last, so an install that was cut short is made again.
    if [ "$(cat "$folder/installed" 2>/dev/null)" != "$*" ]; then
        if ! has micromamba; then
            echo "micromamba is needed to get $*; see https://mamba.readthedocs.io, and run this again." >&2
            exit 1
        fi
        echo "Installing $* into $folder."
        rm -rf "$folder"
        micromamba create --yes --quiet --prefix "$folder" --override-channels --channel conda-forge "$@"
        echo "$*" >"$folder/installed"
    fi
}

# run_scenarios_on TARGET ARGUMENT...: the scenarios wait as much as they compute, so more of them than cores run at once.
run_scenarios_on() {
    TEST_TARGET=$1 RUST_TEST_THREADS=${RUST_TEST_THREADS:-$(($(getconf _NPROCESSORS_ONLN) + 1))} \
        cargo test --locked --test scenarios -- "${@:2}"
}

# The scenarios then test what users run, and an unoptimised server would be a third of their work.
use_release_server() {
    cargo build --locked --release
    export TEST_SERVER=$TARGET_DIR/release/cpp-debugger-mcp
}

install_catch2() {
    # No distribution has both versions.
    conda_tools catch2-2 'catch2=2.13.*'
    conda_tools catch2-3 catch2=3.4.0
}

CROSS_TARGETS=(x86_64-pc-windows-msvc aarch64-apple-darwin aarch64-unknown-linux-gnu)

# use_cross_rust: puts a Rust on PATH that has the standard library of those, and its source for any other.
use_cross_rust() {
    local version=1.94.0
    conda_tools cross-rust "rust=$version" "rust-src=$version" "${CROSS_TARGETS[@]/#/rust-std-}" actionlint
    export PATH=$TOOLS_DIR/cross-rust/bin:$PATH
}
