#!/usr/bin/env bash
# Installs the peers, and times each beside patchdex. It prints the tables of docs/benchmarks.md.
#   benches/compare.sh DATA [SECTION...]
# DATA holds the folders train, bsds/base, bsds/query, kodak, augmented and datasets. It needs micromamba,
# and the section review needs Chromium and ChromeDriver.
set -euo pipefail
data=$(realpath "${1:?usage: benches/compare.sh DATA [SECTION...]}")
sections=("${@:2}")
[[ ${#sections[@]} -gt 0 ]] ||
  sections=(quality refinement search searches billion similar encode loading containers splits review training regions copies leaks kinds growth clones commands fronts paper)
cd "$(dirname "$0")/.."

peers=$PWD/target/peers
if [[ ! -e $peers/installed ]]; then
  micromamba create -q -y -p "$peers" -c conda-forge python=3.11 pytorch-cpu torchvision pip
  "$peers/bin/pip" install -q faiss-cpu usearch onnx onnxruntime opencv-python-headless pillow \
    matplotlib safetensors huggingface_hub tqdm transformers pdqhash pyarrow datasets pycocotools ultralytics webdataset selenium
  touch "$peers/installed"
fi
cargo build -q --release --bin patchdex --bench speed --message-format json |
  sed -n 's/.*"executable":"\([^"]*speed[^"]*\)".*/\1/p' | xargs -I{} cp {} target/speed
[[ ! ${sections[*]} =~ fronts|similar|containers|searches|commands ]] || "$peers/bin/pip" install -q --root-user-action ignore --force-reinstall --no-deps .

# Each section is a process of its own, so that the peers' thread pools do not meet.
for section in "${sections[@]}"; do
  env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE "$peers/bin/python" "benches/peers/$section.py" "$data"
done
