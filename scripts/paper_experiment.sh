#!/usr/bin/env bash
# Does the keypoint loss help, and does its source matter? Trains three models on the paper's HPID protocol, at equal
# budgets, and benchmarks them. The same command resumes.
#
#     scripts/paper_experiment.sh HPID [scripts/paper-narrow.toml]
#
# Without the TOML file, the models are full size, which needs a GPU.
set -euo pipefail
hpid=$1
mkdir -p runs/paper

train() {
  { echo "keypoint_source = '$3'"; cat "${settings:-/dev/null}"; } > "runs/paper/$1.toml"
  ftgan train frontalizer "$hpid" -o "runs/paper/$1" --protocol paper-hpid --preset "$2" --config "runs/paper/$1.toml"
  models+=(--model "runs/paper/$1/model.safetensors")
}

settings=${2:-}
models=()
train hourglass paper hourglass
train cyclegan cyclegan hourglass
train mtcnn paper mtcnn
ftgan benchmark recognition "$hpid" -o runs/paper/benchmark --protocol paper-hpid --method original --method align "${models[@]}"
