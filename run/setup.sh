# shellcheck shell=bash
# The set-up that run/quickstart, run/test and .ci/run share. docs/library.md describes it.

[[ $(uname -s) == Linux ]] || { echo "amsa needs Linux; on Windows, use WSL 2" >&2 && exit 1; }

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$(realpath -m "${AMSA_BUILD_DIR:-$root/build}")
jobs=${AMSA_JOBS:-$(nproc)}
conda_prefix=$build/conda
python=${AMSA_PYTHON:-$build/venv/bin/python}

export PATH=$conda_prefix/bin:$PATH
export CMAKE_PREFIX_PATH=$conda_prefix${CONDA_PREFIX:+:$CONDA_PREFIX}${CMAKE_PREFIX_PATH:+:$CMAKE_PREFIX_PATH}
# Let Open MPI run as root, and with more ranks than cores (version 4, then 5).
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe

# Purpose | name | check | Debian packages | conda-forge packages.
# Tests skip what is `optional` if it cannot be installed. The newest Python often lacks wheels.
requirements='
build    | a C compiler   | has_header stdio.h   | gcc libc6-dev              | c-compiler
build    | ar             | has ar               | binutils                   | binutils
build    | CMake 3.20+    | has_cmake            | cmake                      | cmake
build    | Ninja or Make  | has ninja make       | ninja-build                | ninja
build    | Open MPI       | has_mpi              | libopenmpi-dev openmpi-bin | openmpi
build    | HDF5 1.10.5+   | has_hdf5             | libhdf5-dev                | hdf5
build    | libyaml        | has_header yaml.h    | libyaml-dev                | yaml
build    | zlib           | has_header zlib.h    | zlib1g-dev                 | zlib
build    | libzip         | has_header zip.h     | libzip-dev                 | libzip
build    | matio          | has_matio            | libmatio-dev               | libmatio
build    | ICU            | has_icu              | libicu-dev                 | icu
test     | cmocka         | has_header cmocka.h  | libcmocka-dev              | cmocka
test     | Python 3.10+   | has_python           | python3 python3-venv       | python=3.12
test     | a C++ compiler | has c++              | g++                        | cxx-compiler
test     | Make           | has make             | make                       | make
test     | pkg-config     | has pkg-config       | pkgconf                    | pkg-config
test     | Git            | has git              | git                        | git
optional | h5dump         | has h5dump           | hdf5-tools                 |
optional | R with rhdf5   | has_rhdf5            | r-bioc-rhdf5               |
long     | libFuzzer      | has_fuzzer           | clang libclang-rt-dev      |
long     | SimGrid        | has smpicc           | libsimgrid-dev             |
long     | Octave         | has octave-cli       | octave                     |
long     | iproute2       | has ip               | iproute2                   |
lint     | clang-format   | has clang-format     | clang-format               | clang-format=14
lint     | clang-tidy     | has clang-tidy       | clang-tidy                 | clang-tools=14
lint     | ShellCheck     | has shellcheck       | shellcheck                 | shellcheck
'

say() { printf '== %s\n' "$*" >&2; }

# Prints the first of these programs that is on the PATH.
has() {
  local program
  for program; do command -v "$program" && return; done
  return 1
}

# Preprocesses standard input, with the folders in which CMake will look for headers.
preprocess() {
  local prefix prefixes folders=()
  IFS=: read -ra prefixes <<<"${HDF5_ROOT:-}:$CMAKE_PREFIX_PATH:$(dirname "$(has h5cc h5pcc)")/.."
  for prefix in "${prefixes[@]}"; do folders+=("-I$prefix/include"); done
  "${CC:-cc}" "${folders[@]}" -I/usr/include/hdf5/{serial,openmpi} -E -
}

has_header() {
  preprocess <<<"#if !__has_include(<$1>)
#error
#endif"
}

# The header of a parallel build needs MPI's, so the version is read from the configuration alone.
has_hdf5() {
  has_header hdf5_hl.h && printf '1.10.5\n%s\n' "$(preprocess <<<'#include <H5pubconf.h>
H5_VERSION' | tail -n 1 | tr -d '"')" | sort -CV
}

# matio links HDF5 too. Debian's loads beside another HDF5, but not with the libcurl of conda's.
has_matio() {
  local prefix=${HDF5_ROOT:-$(dirname "$(has h5cc h5pcc)")/..}
  has_header matio.h && [[ ! -d $prefix/conda-meta || -f $prefix/include/matio.h ||
    -f $conda_prefix/include/matio.h ]]
}

has_icu() { has_header unicode/ucsdet.h; }
has_mpi() { has mpirun && OMPI_CC=${CC:-cc} mpicc -E -x c - <<<'#include <mpi.h>'; }
has_cmake() { has cmake && printf '3.20\n%s\n' "$(cmake --version | awk '{print $3; exit}')" | sort -CV; }
has_rhdf5() { Rscript -e 'quit(status = !nzchar(system.file(package = "rhdf5")))'; }
has_fuzzer() { compgen -G "$(clang -print-runtime-dir)/libclang_rt.fuzzer*"; }
has_python() {
  [[ -n ${AMSA_PYTHON:-} ]] || python3 -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 10))'
}

# Fills the lists missing, skipped, debian and conda for the given purposes.
find_missing() {
  local purpose name check for_debian for_conda words
  missing=() skipped=() debian=() conda=()
  while IFS='|' read -r purpose name check for_debian for_conda; do
    read -ra words <<<"$check"
    if [[ -z $purpose || " $* " != *" ${purpose// /} "* ]] || "${words[@]}" </dev/null &>/dev/null; then
      continue
    fi
    read -r name <<<"$name"
    if [[ -n $for_conda ]]; then missing+=("$name"); else skipped+=("$name"); fi
    read -ra words <<<"$for_debian" && debian+=("${words[@]}")
    read -ra words <<<"$for_conda" && conda+=("${words[@]}")
  done <<<"$requirements"
}

list() { printf '%s, ' "$@" | sed 's/, $//'; }

install_from_debian() {
  say "Installing ${debian[*]}"
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${debian[@]}"
}

install_from_conda() {
  local client action=create
  client=$(has micromamba mamba conda "${MAMBA_EXE:-}" "${CONDA_EXE:-}") || return 0
  [[ -d $conda_prefix/conda-meta ]] && action=install
  say "Installing ${conda[*]} from conda-forge into $conda_prefix"
  rm -f "$build/CMakeCache.txt" # they may bring their own HDF5 and ICU, which CMake must then take
  "$client" "$action" -q -y -p "$conda_prefix" --override-channels -c conda-forge "${conda[@]}"
}

# Installs what is missing for the given purposes, or says what to load and exits.
provide() {
  find_missing "$@"
  if ((${#debian[@]} && EUID == 0)) && has apt-get >/dev/null; then
    install_from_debian || true
    find_missing "$@"
  fi
  if ((${#missing[@]})); then
    install_from_conda || true
    hash -r
    find_missing "$@"
  fi
  if ((${#missing[@]})); then
    cat >&2 <<END
Missing: $(list "${missing[@]}"). Do one of these, and run this script again:
  - load them: 'module avail' lists what a cluster has
  - sudo apt-get install ${debian[*]}
  - put micromamba, mamba or conda on the PATH, to take ${conda[*]} from conda-forge
END
    exit 1
  fi
  ((${#skipped[@]} == 0)) || say "Not found, so their tests will be skipped: $(list "${skipped[@]}")"
}

# Gives $python the packages of these requirements files, unless it is the user's own.
provide_python() {
  local file stamp=$build/venv/requirements options=()
  [[ -z ${AMSA_PYTHON:-} ]] || return 0
  for file; do options+=(-r "$file"); done
  [[ -f $stamp ]] && ! grep -qvxFf "$stamp" "$@" && return
  say "Installing Python packages into $build/venv"
  [[ -f $stamp ]] || python3 -m venv --clear "$build/venv"
  # Python compiles the few modules that the tests import when it needs them.
  "$python" -m pip install -q --disable-pip-version-check --no-compile --prefer-binary "${options[@]}"
  cat "$@" >>"$stamp"
}

# configure FOLDER [CMAKE OPTION ...]
configure() {
  local folder=$1 options
  read -ra options <<<"${AMSA_CMAKE_OPTIONS:-}"
  [[ -f $folder/CMakeCache.txt ]] || ! has ninja >/dev/null || options+=(-G Ninja)
  # The compiler wrappers of conda-forge otherwise ask for its own compiler.
  if [[ $(has mpicc) == "$conda_prefix"/* ]]; then export OMPI_CC=${CC:-cc} OMPI_CXX=${CXX:-c++}; fi
  cmake -S "$root" -B "$folder" --log-level=WARNING "${options[@]}" "${@:2}"
}

# compile FOLDER [BUILD OPTION ...]
compile() { cmake --build "$1" --parallel "$jobs" "${@:2}"; }

# run_ctest FOLDER [CTEST OPTION ...]. One test more than jobs, since MPI sleeps while it starts.
run_ctest() {
  (cd "$1" && CTEST_PARALLEL_LEVEL=$((jobs + 1)) ctest --output-on-failure --no-tests=error "${@:2}")
}
