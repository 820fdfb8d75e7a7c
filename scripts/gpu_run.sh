#!/usr/bin/env bash
# Test, train and time on a GPU machine that has torch and Python 3.12, but no network.
#
#     scripts/gpu_run.sh pack DATASETS    where there is a network: fills .offline/ and .offline-data/
#     scripts/gpu_run.sh keep             on the GPU machine, after each upload: puts what came of those aside
#     scripts/gpu_run.sh OUT [STAGE...]   there, once all has come. The stages are tests, train, speed and paper.
#
# DATASETS is as for train_bundled.sh. .offline-data/ has it in parts of 36 MB, for a machine that takes small uploads:
# with the checkout, one part or .offline/ is under 64 MiB. STEPS and SEED set the training.
# The paper stage ends by judging with FaceNet. Without its weights, run its script again elsewhere on the same OUT.
set -euo pipefail
shopt -s nullglob
export FTGAN_MODELS=$PWD/.offline HF_HUB_OFFLINE=1

if [ "$1" = pack ]; then
  wheels() {
    python -m pip download --quiet --no-deps --only-binary=:all: --python-version "${PYTHON_VERSION:-3.12}" \
      --platform manylinux_2_28_x86_64 --platform manylinux_2_27_x86_64 --platform manylinux2014_x86_64 --dest "$@"
  }
  wheels .offline facenet-pytorch==2.5.3 platformdirs pooch \
    pydantic==2.12.5 pydantic-core==2.41.5 annotated-types typing-inspection \
    pillow-heif==1.1.1  # Later ones ask for a newer Pillow than the machine may have.
  # The identity loss reads MobileFaceNet through these, and the CPU's graphs need them. Each travels as a part of its own.
  wheels .offline-data onnx onnxruntime onnxscript onnx-ir flatbuffers ml-dtypes protobuf
  # Without access to its makers' site, first put its file in .offline/.
  python -c 'from ftgan.models.storage.downloads import DOWNLOADS; DOWNLOADS["mobilefacenet"][0].fetch()'
  tar -czhC "$2" data portraits head | split -db 36MB - .offline-data/part-
  # Only the layers that the networks start from, and that the feature losses read.
  HF_HUB_OFFLINE=0 exec python - <<'PYTHON'
from safetensors.torch import save_file

from alignment.backbones.resnet import ResNetTrunk
from ftgan.models.storage.downloads import RESNET18, VGG16
from ftgan.models.storage.imagenet import VggTrunk, load_imagenet

for trunk, download in ((ResNetTrunk(3), RESNET18), (VggTrunk(), VGG16)):
    load_imagenet(trunk)
    save_file(trunk.half().state_dict(), download.path)
PYTHON
fi

out=$1 work=${TMPDIR:-/tmp}/ftgan-gpu-run
sets=${DATASETS:-$work/datasets} FTGAN_MODELS=$work/kept
shift
mkdir -p "$work/kept"
for file in .offline/* .offline-data/*; do cp "$file" "$work/kept"; done
[ "$out" != keep ] || exit 0
if [ ! -d "$sets" ]; then
  mkdir -p "$sets.partial"
  cat "$work"/kept/part-* /dev/null | tar -xzC "$sets.partial"
  mv "$sets.partial" "$sets"
fi
[ $# -gt 0 ] || set -- tests train speed
python -m pip install --quiet --upgrade --no-deps --no-index --no-build-isolation --target "$work/site" "$work"/kept/*.whl .
export PYTHONPATH=$work/site PATH=$work/site/bin:$PATH
mkdir -p "$out"

for stage; do
  case $stage in
    # In float32, so that the CPU that they compare with rounds as little as the GPU.
    tests) FTGAN_FLOAT32=1 python -m pytest -k cuda tests/pipeline/test_frontalizer.py tests/training/test_training.py ;;
    speed) python -m ftgan benchmark speed "$sets"/data/london/*t_* -o "$out/speed" --photos "${PHOTOS:-512}" --only frontalize ;;
    paper) scripts/papers/paper_experiment.sh "$sets/data/hpid" /dev/null "$out/paper" ;;
    train)
      { printf 'batch_size = 48\nreuse = 10\n'; sed "s/^seed = .*/seed = ${SEED:-100}/" scripts/train/bundled.toml; } > "$work/settings.toml"
      python -m ftgan train frontalizer "$sets/data" -o "$work/run" --config "$work/settings.toml" --steps "${STEPS:-2000}" \
        --portraits "$sets/portraits" --head "$sets/head" --init bundled
      cp "$work/run/model.safetensors" "$(ls "$work"/run/samples/* | tail -n 1)" "$out"
      ;;
    *) echo "There is no stage '$stage'." >&2; exit 2 ;;
  esac
done
