#!/usr/bin/env bash
# What does each part of FT-GAN's equation 3 add to the bundled recipe? Trains its last stage three ways from one
# model, on the same samples, and benchmarks them on the val people. The same command resumes.
#
#     scripts/papers/ablate_objective.sh DATASETS [MODEL] [STEPS]
set -euo pipefail
sets=$1 out=runs/ablation
mkdir -p $out

train() {
  printf 'precision = "bf16"\nlearning_rate = 5e-4\nwarm_share = 0.0\nbalance = 1.5\nvalidate_every = 9999\n' > "$out/$1.toml"
  printf 'validation_photos = 8\nseed = 7\n[losses]\n%s\n' "$2" >> "$out/$1.toml"
  ftgan train frontalizer "$sets/data" -o "$out/$1" --portraits "$sets/portraits" --head "$sets/head" \
    --init "$start" --config "$out/$1.toml" --steps "$steps"
  # The run's own last weights, whether or not they beat the start.
  cp "$out/$1/so-far.safetensors" "$out/$1.safetensors"
  models+=(--model "$out/$1.safetensors")
}

start=${2:-bundled} steps=${3:-120} models=()
train whole ""
train no-keypoint "keypoint = 0"
train no-cycle "cycle = 0"
for data in cfp data/london; do
  ftgan benchmark recognition "$sets/$data" -o "$out/$(basename $data)" --split val --method gan "${models[@]}"
done
