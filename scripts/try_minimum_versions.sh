#!/usr/bin/env bash
# Install the oldest version of each library that pyproject.toml allows, and run the main commands on them.
#
#     scripts/try_minimum_versions.sh [FOLDER]
#
# FOLDER takes the environment and the outputs. On Linux, torch's CUDA build makes that about 6 GB.
# verify downloads MobileFaceNet, unless FTGAN_MODELS names a folder that has it.
set -euo pipefail
project=$(realpath "$(dirname "$0")/..")
work=${1:-$(mktemp -d)}
mkdir -p "$work"
cd "$work"

python3 -m venv venv
venv/bin/python -m pip install --quiet uv
install_oldest() {
  venv/bin/uv pip install --quiet --python venv/bin/python --resolution lowest-direct --only-binary :all: \
    --requirements "$project/pyproject.toml" "$@"
}
install_oldest --extra video --extra web
venv/bin/uv pip install --quiet --python venv/bin/python --no-deps --reinstall "$project"
export PATH=$PWD/venv/bin:$PATH XDG_CACHE_HOME=$PWD/cache
unset PYTHONPATH

rm -rf fronts people run
for person in a b; do
  mkdir -p people/$person
  cp "$project"/demo/"$person"_{front,left_quarter}.jpg people/$person
done
ftgan frontalize "$project/demo" -o fronts --sheet
ftgan frontalize people -o fronts/combined --combine --refine --framing photo
ftgan verify people/b/*
ftgan train frontalizer people -o run --preset tiny
python -c 'import av, ftgan.commands.web.server'
ftgan export --pipeline -o pipeline.onnx
python "$project/examples/without_torch.py" pipeline.onnx people/b/b_left_quarter.jpg front.png
ftgan export -o generator.onnx
python -c 'import ftgan, onnxruntime
onnxruntime.InferenceSession("generator.onnx").run(None, ftgan.Frontalizer().generator_inputs("people/b/b_left_quarter.jpg"))'
echo "Everything ran on the oldest versions."
