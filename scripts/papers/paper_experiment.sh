#!/usr/bin/env bash
# Does the keypoint loss help, and does its source matter? Trains four models on the paper's HPID protocol, at equal
# budgets, and writes the benchmark's tables to OUT. The same command resumes.
#
#     scripts/papers/paper_experiment.sh HPID [SETTINGS.toml] [OUT]
#
# Without a TOML file, the models are full size and train for the paper's 50 epochs. Judging them needs FaceNet.
set -euo pipefail
hpid=$1 settings=${2:-/dev/null} out=${3:-runs/paper}
mkdir -p "$out"

train() {
  { echo "keypoint_source = '$3'"; cat "$settings"; } > "$out/$1.toml"
  ftgan train frontalizer "$hpid" -o "$out/$1" --protocol paper-hpid --preset "$2" --config "$out/$1.toml" \
    --checkpoint-every 1000
  models+=(--model "$out/$1/model.safetensors")
}

models=()
train hourglass paper hourglass
train cyclegan cyclegan hourglass
train mtcnn paper mtcnn
train literal paper-literal hourglass
ftgan benchmark recognition "$hpid" -o "$out/benchmark" --protocol paper-hpid --method={original,align} "${models[@]}" |
  tee "$out/tables.md"
