#!/usr/bin/env bash
# Test and train on a GPU machine that has torch and Python 3.12, but no network.
#
#     scripts/gpu_run.sh pack              where there is a network: fills .offline/, to copy with the checkout
#     scripts/gpu_run.sh DATA OUT [STEPS]  on the GPU machine: CUDA tests, speed, more training of the bundled generator
set -euo pipefail
export FTGAN_MODELS=$PWD/.offline

if [ "$1" = pack ]; then
  python -m pip download --quiet --no-deps --only-binary=:all: --python-version 3.12 --dest .offline \
    --platform manylinux_2_28_x86_64 --platform manylinux2014_x86_64 facenet-pytorch==2.5.3 platformdirs \
    pillow-heif==1.1.1  # Later ones ask for a newer Pillow than the machine may have.
  # Only the layers that the feature loss reads.
  exec python - <<'PYTHON'
from safetensors.torch import save_file

from alignment.keypoints.resnet import ResNetTrunk
from ftgan.models.downloads import RESNET18
from ftgan.models.imagenet import load_imagenet

trunk = ResNetTrunk(2)
load_imagenet(trunk)
save_file(trunk.state_dict(), RESNET18.path)
PYTHON
fi

work=$(mktemp -d)
python -m pip install --quiet --no-deps --no-index --no-build-isolation --target "$work/site" .offline/*.whl .
export PYTHONPATH=$work/site
python -m pytest -k cuda
python -m ftgan benchmark speed "$1" -o "$2/speed" --photos 2000
echo "batch_size = 32" > "$work/settings.toml"
python -m ftgan train frontalizer "$1" -o "$work/run" --config "$work/settings.toml" --steps "${3:-2000}" \
  --init ftgan/weights/frontalizer.safetensors
cp "$work/run/model.safetensors" "$(ls "$work"/run/samples/* | tail -n 1)" "$2"
