# shellcheck shell=bash
# tools/setup.sh: the packages that the project needs, and how the scripts install them and build. Sourced.

root=$(cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/.." && pwd)

# Debian's and Ubuntu's names, for the product, then the tests, the benchmarks and the linters.
packages() {
  case $1 in
    product)
      echo g++ cmake make ninja-build pkg-config libboost-graph-dev libcli11-dev libfmt-dev libpugixml-dev \
        libsimdjson-dev libsystemc-dev libyaml-cpp-dev libz3-dev nlohmann-json3-dev
      echo libcereal-dev libcminpack-dev zlib1g-dev
      ;;
    tests)
      echo libgmock-dev libgtest-dev libsimgrid-dev libxml2-utils xz-utils z3 cmark-gfm
      echo dpkg-dev file fish git groff-base python3-jsonschema python3-yaml zsh
      ;;
    browser) echo chromium chromium-driver python3-selenium ;; # Optional: the test of the HTML report.
    benchmarks) echo jq libxml2-utils time ;;
    replay) echo hipcc libamdhip64-dev libopenmpi-dev openmpi-bin ;; # Optional: the HIP backend, and mpirun.
    fuzzing) echo clang libclang-rt-dev ;;
    linters) echo clang-format clang-tidy shellcheck ;;
  esac
}

say() { echo "planverify: $*" >&2; }

# Shows a command's output only if it fails. Standard input may be a plan, so the command gets none.
quietly() {
  local output
  output=$("$@" 2>&1 </dev/null) && return
  echo "$output" >&2
  say "this failed: $*"
  exit 2
}

# install_packages GROUP...
install_packages() {
  local group package missing=() as_root=()
  if ! command -v apt-get >/dev/null; then
    say "no apt-get here, so nothing is installed; tools/setup.sh lists what the build needs"
    return
  fi
  for group in "$@"; do
    for package in $(packages "$group"); do
      [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
    done
  done
  ((${#missing[@]} > 0)) || return 0
  if ((EUID != 0)); then
    as_root=(sudo)
    if ! command -v sudo >/dev/null; then
      say "packages are missing and there is no sudo; as root, run: apt-get install ${missing[*]}"
      exit 2
    fi
  fi
  say "installing ${missing[*]}"
  # One unreachable source fails the update, though the others may hold all that is needed.
  "${as_root[@]}" apt-get update -qq </dev/null >&2 || say "apt-get update failed; trying the lists at hand"
  quietly "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "${missing[@]}"
}

# build TARGET [CMAKE_OPTION...]
build() {
  local target=$1
  shift
  if (($# > 0)) || ! grep -qsx 'CMAKE_BUILD_TYPE:STRING=Release' "$root/build/CMakeCache.txt" ||
    [[ ! -x $root/build/planverify ]]; then
    say "building in $root/build; the first time takes a few minutes"
    # As a variable it yields to the generator of a folder that is already configured.
    CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja} quietly cmake -S "$root" -B "$root/build" -DCMAKE_BUILD_TYPE=Release "$@"
  fi
  quietly cmake --build "$root/build" --target "$target" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}"
}
