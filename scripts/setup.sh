# shellcheck shell=bash
# Sourced by the other scripts. It moves to the root of the checkout, and gives them:
#
#   install_packages PACKAGE...   installs those of Debian's packages that are missing
#   install_test_packages         installs what the tests need, such as PoCL, and QEMU with a compiler for arm64
#   find_ptxas                    puts ptxas on the PATH, installing it and cuda.h if there is none, or fails
#   find_sshd                     unpacks an sshd into .deps/sshd if there is none, or fails
#   find_onednn                   sets dnnl_ROOT for the benchmarks, installing oneDNN if it can, or fails
#   find_python                   makes .deps/python, the environment of the Python tests, or fails
#   configure [CMAKE_OPTION...]   installs what pooltune itself needs, then configures build/
#   build [TARGET...]             builds those targets, or everything, in build/

set -euo pipefail
unset CDPATH
cd "$(dirname "${BASH_SOURCE[0]}")/.."

halide_version=21.0.0
jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
export CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja} # Unlike -G, this leaves an existing build tree's choice alone.

say() {
    printf '\n== %s\n' "$*"
}

# Where it cannot install, it prints the list and goes on, since the user may have the same things from elsewhere.
install_packages() {
    local package missing=() as_root=()
    for package in "$@"; do
        [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null) =~ (^|$'\n')installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0
    if command -v apt-get >/dev/null; then
        say "Installing ${missing[*]}"
        ((EUID == 0)) || as_root=(sudo)
        if "${as_root[@]}" true 2>/dev/null; then # Fails with no sudo, or no right to use it.
            "${as_root[@]}" apt-get update -qq || true # One unreachable source need not stop the install.
            "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
                apt-get install -qq -y --no-install-recommends "${missing[@]}" && return 0
        fi
    fi
    say "Could not install these Debian packages. If a later step fails, install them or their equivalents:" >&2
    printf '   %s\n' "${missing[*]}" >&2
}

install_test_packages() {
    install_packages libgtest-dev libgmock-dev make pocl-opencl-icd ocl-icd-opencl-dev pkgconf git
    [[ $(uname -m) != x86_64 ]] || install_packages crossbuild-essential-arm64 qemu-user
}

# install_wheels FOLDER NAME==VERSION...: into .deps/FOLDER.
# pip's --target leaves the system's Python alone, so Debian allows it. The folder gets its name only once it is
# whole, so an interrupted download is never taken for an installation.
install_wheels() (
    local folder=.deps/$1 first=${2//-/_}
    mkdir -p .deps
    exec 9>.deps/lock
    flock 9
    [[ ! -d $folder/${first/==/-}.dist-info ]] || return 0
    python3 -m pip --version >/dev/null 2>&1 || install_packages python3-pip
    say "Installing ${*:2} into $folder"
    rm -rf "$folder.partial"
    PIP_REQUIRE_VIRTUALENV=false python3 -m pip install --no-deps --target "$folder.partial" --no-user \
        --only-binary :all: --no-compile --disable-pip-version-check "${@:2}" || return 1
    rm -rf "$folder"
    mv "$folder.partial" "$folder"
)

find_ptxas() {
    ! command -v ptxas >/dev/null || return 0
    install_wheels cuda nvidia-cuda-nvcc==13.0.88 nvidia-cuda-runtime==13.0.96 || return 1
    export CUDA_HOME=$PWD/.deps/cuda/nvidia/cu13
    PATH=$PATH:$CUDA_HOME/bin
}

# Installing Debian's package would start a server, now and at each boot. The tests start their own, on loopback.
find_sshd() {
    install_packages openssh-client libwrap0
    [[ ! -x /usr/sbin/sshd && ! -d .deps/sshd ]] || return 0
    say "Unpacking openssh-server into .deps/sshd"
    rm -rf .deps/sshd.partial
    mkdir -p .deps/sshd.partial
    (cd .deps/sshd.partial && apt-get download -qq openssh-server && dpkg-deb --extract ./*.deb . && rm ./*.deb) || return 1
    # Only root's sshd needs this account, which cannot log in.
    ((EUID != 0)) || getent passwd sshd >/dev/null || useradd --system --shell /usr/sbin/nologin sshd || return 1
    mv .deps/sshd.partial .deps/sshd
}

# A conda environment cannot be renamed into place, so a stamp marks it as whole.
find_onednn() {
    [[ -z ${dnnl_ROOT:-} ]] || return 0
    local prefix=$PWD/.deps/onednn
    if [[ ! -e $prefix/installed ]]; then
        command -v micromamba >/dev/null || return 1
        say "Installing oneDNN into .deps/onednn"
        rm -rf "$prefix"
        micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge 'onednn=3.*=omp*' ||
            return 1
        touch "$prefix/installed"
    fi
    export dnnl_ROOT=$prefix
}

# PyPI's PyTorch for Linux does not import without 4 GB of CUDA libraries, so it comes from conda-forge or not at all.
# The copy of the requirements marks the environment as whole and current.
find_python() {
    local prefix=$PWD/.deps/python requirements=tests/python/requirements.txt
    if cmp -s $requirements "$prefix/requirements.txt"; then # Without PyTorch, it is made again if that may help.
        [[ -d $prefix/conda-meta ]] || ! command -v micromamba >/dev/null && return 0
    fi
    say "Installing the Python tests' packages into .deps/python"
    rm -rf "$prefix"
    if ! command -v micromamba >/dev/null || ! micromamba create --yes --quiet --prefix "$prefix" --override-channels \
        --channel conda-forge python=3.12 pip 'pytorch=2.13.*=cpu_generic*'; then
        say "Could not get PyTorch, which takes micromamba, so the tests that need it will be skipped." >&2
        rm -rf "$prefix"
        install_packages python3-venv python3-dev
        python3 -m venv "$prefix" || return 1
    fi
    PIP_REQUIRE_VIRTUALENV=false PIP_ROOT_USER_ACTION=ignore "$prefix/bin/python" -m pip install --quiet --no-user \
        --disable-pip-version-check --only-binary :all: --requirement $requirements && cp $requirements "$prefix"
}

configure() {
    install_packages g++ cmake ninja-build libyaml-cpp-dev libcli11-dev libfmt-dev nlohmann-json3-dev
    [[ -n ${Halide_ROOT:-} ]] || install_wheels halide "halide==$halide_version"
    say "Configuring build/"
    cmake -S . -B build --log-level=WARNING -DPOOLTUNE_{DEVICES,TIERS}=all "$@"
}

build() {
    say "Building ${*:-everything}"
    cmake --build build --parallel "$jobs" --target "${@:-all}"
}
