#!/usr/bin/env bash
# Builds, on a machine with no GPU, an archive that tests and times the CUDA code on one that has.
#   benches/gpu-bundle.sh OUT.tar.xz          It needs Rust, g++, xz and micromamba.
# There:  tar xf OUT.tar.xz && python3 patchdex-gpu/run.py PHOTOS QUERIES [SECTION...]
set -euo pipefail
archive=$(realpath -m "${1:?usage: benches/gpu-bundle.sh OUT.tar.xz}")
cd "$(dirname "$0")/.."
cuda=$(.ci/cuda-env "${XDG_CACHE_HOME:-$HOME/.cache}/patchdex/cuda")
eval "$cuda"

directory=$(mktemp -d)
trap 'rm -r "$directory"' EXIT
bundle=$directory/patchdex-gpu
mkdir -p "$bundle/examples/photos"
# Runs cargo with the arguments after the first two, and strips the executable whose path ends in $2 to $1.
add_executable() {
  local executable
  executable=$(cargo "${@:3}" --release --locked --features cuda -p patchdex --message-format json-render-diagnostics |
    sed -n "s|.*\"executable\":\"\([^\"]*/$2\)\".*|\1|p")
  strip -o "$bundle/$1" "$executable"
}
add_executable patchdex patchdex build --bin patchdex --bench speed
add_executable speed 'speed-[0-9a-f]*' build --bin patchdex --bench speed
add_executable tests 'patchdex-[0-9a-f]*' test --lib --no-run
cp examples/photos/chelsea.png "$bundle/examples/photos"
cp benches/gpu/*.py benches/peers/torch_steps.py "$bundle"
# The executables share most of their code, which a dictionary of this size finds.
tar cf - -C "$directory" patchdex-gpu | xz -T1 --lzma2=preset=1,dict=128MiB >"$archive"
du -h "$archive"
