# shellcheck shell=bash
# Shared by the scripts: installing packages, and building.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# So that builds for different MPIs share what needs none.
export CCACHE_BASEDIR=$root
conda=$root/build/conda
portable=$conda/portable
build_packages=(g++ cmake ninja-build ccache pkg-config python3 iproute2 libcli11-dev libfmt-dev nlohmann-json3-dev
  libdw-dev libxxhash-dev libopenmpi-dev openmpi-bin)
quick_test_packages=(libgtest-dev libgmock-dev gfortran python3-mpi4py python3-numpy dpkg-dev file environment-modules
  libdebuginfod1)
# shellcheck disable=SC2034
test_packages=("${quick_test_packages[@]}" libmpich-dev mpich python3-mpi4py-fft libfftw3-dev libfftw3-mpi-dev hpcc
  quantum-espresso quantum-espresso-data chromium libsimgrid-dev)
# shellcheck disable=SC2034
lint_packages=(clang-format clang-tidy shellcheck black flake8 mypy libgtest-dev libgmock-dev libmpich-dev mpich
  libfftw3-dev libfftw3-mpi-dev libsimgrid-dev)

# Installs what every build needs and the given packages. It asks for root only if one is missing.
install_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian or Ubuntu, so nothing is installed. The packages would be: ${build_packages[*]} $*"
    return
  fi
  local package missing=() as_root=()
  for package in "${build_packages[@]}" "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing with apt-get: ${missing[*]}"
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# configure DIRECTORY MPICC [CMAKE_OPTION...]
configure() {
  echo "Configuring $1"
  cmake -S "$root" -B "$1" -G Ninja --log-level=WARNING --no-warn-unused-cli -DMPI_C_COMPILER="$2" \
    -DCMAKE_CXX_COMPILER_LAUNCHER="$(command -v ccache)" "${@:3}" >/dev/null
}

# install_from_conda_forge PREFIX PACKAGE...
# The MPIs' wrappers ask for conda's own compilers, which go last on the PATH.
install_from_conda_forge() {
  if [[ ! -x $1/bin/mpicc ]]; then
    echo "Installing with micromamba: ${*:2}"
    micromamba create --quiet --yes --prefix "$1" --override-channels --channel conda-forge gfortran "${@:2}"
    # Otherwise every job spends half a second patching libc for UCX, and one more asking libfabric for cards.
    mkdir -p "$1/etc/ucx" && rm -f "$1/etc/ucx/ucx.conf"
    # UCX must leave malloc to libc, whose heap the soak watches.
    printf '%s\n' UCX_MEM_MMAP_HOOK_MODE=reloc UCX_MEM_MALLOC_RELOC=n >"$1/etc/ucx/ucx.conf"
    [[ ! -f $1/etc/openmpi-mca-params.conf ]] || sed -i '$a btl = ^ofi' "$1/etc/openmpi-mca-params.conf"
  fi
  PATH=$PATH:$1/bin
}

# install_mpi NAME, into $conda/NAME.
install_mpi() {
  case $1 in
    openmpi4) install_from_conda_forge "$conda/$1" openmpi=4.1 ;;
    openmpi5) install_from_conda_forge "$conda/$1" openmpi=5.0 ucx ucc ;;
    mpich5) install_from_conda_forge "$conda/$1" mpich=5.0 ucx ;;
  esac
}

# create_environment PREFIX PACKAGE...
create_environment() {
  [[ -d $1/conda-meta ]] ||
    micromamba create --quiet --yes --prefix "$1" --override-channels --channel conda-forge "${@:2}"
}

# Compilers for glibc 2.28, as on RHEL 8, and the libraries that Carpool needs.
install_portable_tools() {
  local machine
  machine=$(uname -m)
  create_environment "$portable" "sysroot_linux-${machine/x86_64/64}=2.28" gcc gxx pkg-config patchelf cli11 fmt \
    nlohmann_json elfutils xxhash zlib liblzma-devel
}

# As configure.
configure_portable() {
  PKG_CONFIG_LIBDIR=$portable/lib/pkgconfig:$portable/share/pkgconfig configure "$1" "$2" \
    -DCMAKE_C_COMPILER="$portable/bin/gcc" -DCMAKE_CXX_COMPILER="$portable/bin/g++" -DCMAKE_PREFIX_PATH="$portable" \
    -DBUILD_TESTING=OFF -DCARPOOL_PORTABLE=ON -DCARPOOL_WERROR=ON "${@:3}"
}

# check_needs_only_old_glibc PREFIX
check_needs_only_old_glibc() {
  local newest
  newest=$(find "$1"/{bin,lib,libexec} -type f -exec objdump -T {} + | grep -o 'GLIBC_[0-9.]*' |
    cat - <(echo GLIBC_2.28) | sort --version-sort | tail -n 1)
  [[ $newest == GLIBC_2.28 ]] || { echo "$1 needs $newest" >&2 && return 1; }
}

# Builds a suite of scripts/test, and sets `build` to its folder.
build_suite() {
  build=$root/build/${1//\//_}
  local target=all options
  # Sanitized code compiles fastest at this level.
  local sanitized=(-DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_FLAGS=-Og)
  install_mpi "${1/#abi/mpich5}"
  case $1 in
    openmpi) options=(mpicc.openmpi) ;;
    mpich) options=(mpicc.mpich -DCARPOOL_TEST_MPI_ONLY=ON) ;;
    openmpi5 | mpich5) options=("$conda/$1/bin/mpicc" -DCARPOOL_TEST_MPI_ONLY=ON) ;;
    abi) options=("$conda/mpich5/bin/mpicc_abi" -DCARPOOL_TEST_MPI_ONLY=ON) ;;
    address) options=(mpicc.openmpi "-DCARPOOL_SANITIZE=address,undefined" "${sanitized[@]}") ;;
    thread) options=("" -DCARPOOL_WITH_MPI=OFF -DCARPOOL_SANITIZE=thread "${sanitized[@]}") target=unit_tests ;;
    */*) options=("$1") ;;
    *) echo "'$1' is not openmpi, mpich, openmpi5, mpich5, abi, address, thread or the path of an mpicc" >&2 && exit 2 ;;
  esac
  configure "$build" "${options[@]}" -DCARPOOL_WERROR=ON -DCARPOOL_OTHER_MPIS=
  cmake --build "$build" --parallel "$(nproc)" --target "$target"
}

# test_suite SUITE [CTEST_OPTION...]
# It runs in a subshell, since a suite may change the PATH.
test_suite() (
  build_suite "$1"
  ctest --test-dir "$build" --parallel "$(nproc)" --output-on-failure --no-tests=error "${@:2}"
)
