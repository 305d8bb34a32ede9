# Sourced by every script in this directory: changes to the repository's root, and defines the shared functions.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
repository=$PWD
target_directory=$(realpath -m "${CARGO_TARGET_DIR:-target}")

# As in .cargo/config.toml, for the programs that Cargo does not start.
export HASHMILL_TEST_CACHE=$target_directory/test-cache

# With CI set, a test fails if it lacks OpenCL or a compiler. A cold build gains nothing from incremental state, and
# small test cases nothing from a PoCL kernel for each group size, or from its vectorisers, which take minutes over
# long kernels.
enable_ci_mode() {
  export CI=true CARGO_INCREMENTAL=0 POCL_WORK_GROUP_SPECIALIZATION=0 POCL_WORK_GROUP_METHOD=loops
}

# Installs the Debian packages in the arguments, unless they are all present.
install_packages() {
  dpkg -s "$@" >/dev/null 2>&1 && return
  local sudo=
  [ "$(id -u)" = 0 ] || sudo=sudo
  $sudo apt-get update -qq
  $sudo apt-get install -y -qq "$@"
}

# Activates a virtual environment with pyproject.toml's `dev` group, and the extras in the arguments.
activate_python() {
  local environment=$target_directory/python
  python3 -c 'import ensurepip' 2>/dev/null || install_packages python3-venv
  [ -x "$environment/bin/pip" ] || python3 -m venv "$environment"
  export PATH=$environment/bin:$PATH PYO3_PYTHON=$environment/bin/python
  python -c '
import sys, tomllib
with open("pyproject.toml", "rb") as file:
    settings = tomllib.load(file)
extras = [name for extra in sys.argv[1:] for name in settings["project"]["optional-dependencies"][extra]]
print(*settings["dependency-groups"]["dev"], *extras, sep="\n")
' "$@" >"$environment/requirements.txt"
  pip install -q --disable-pip-version-check -r "$environment/requirements.txt"
}

# Builds the wheel and installs it in the active environment. The dev profile is optimised too, and builds faster.
install_wheel() {
  local wheels=$target_directory/python/wheels
  rm -rf "$wheels"
  maturin build -q --locked --profile dev --out "$wheels"
  pip install -q --disable-pip-version-check --force-reinstall --no-deps "$wheels"/*.whl
}

# Installs NVIDIA's assembler and clang's AMD back end, for the conformance suite's `assembly` module.
install_gpu_compilers() {
  install_packages clang-15 rocm-device-libs
  HASHMILL_TEST_ROCM=$(dirname "$(dpkg -L rocm-device-libs | grep /ocml.bc)")
  export HASHMILL_TEST_ROCM
  PATH=$PATH:$target_directory/ptxas/nvidia/cu13/bin
  command -v ptxas >/dev/null ||
    python3 -m pip install -q --no-deps --upgrade --target "$target_directory/ptxas" 'nvidia-cuda-nvcc==13.0.*'
}

# Usage: run_filtered_tests CARGO_ARGUMENT... -- [--ignored] FILTER...
# Runs `cargo test`, and fails if any FILTER ran no test: Cargo alone succeeds when a filter matches nothing.
run_filtered_tests() {
  local cargo_arguments=() output filter
  while [ "$1" != -- ]; do cargo_arguments+=("$1") && shift; done
  shift
  output=$(cargo test --locked "${cargo_arguments[@]}" -- --format pretty --color never "$@") ||
    { echo "$output" && return 1; }
  echo "$output"
  for filter; do
    [[ $filter != --* ]] || continue
    awk -v filter="$filter" '$1 == "test" && index($2, filter) && $4 !~ /^ignored/ { ran = 1 } END { exit !ran }' \
      <<<"$output" || { echo "the filter $filter ran no test" >&2 && return 1; }
  done
}
