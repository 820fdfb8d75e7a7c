#!/usr/bin/env bash
# Train and measure what docs/other-papers.md reports. The same command resumes.
#
#     scripts/papers/other_papers.sh DATA
set -euo pipefail
data=$1

ftgan train aligner "$data" -o runs/paper-aligner --preset paper
ftgan benchmark aligner "$data" -o runs/aligner-report --model runs/paper-aligner/model.safetensors

for preset in nose five-layer resnet18; do
  ftgan train keypoints "$data" -o runs/$preset --preset $preset
done
ftgan benchmark keypoints "$data" -o runs/keypoints-report --model=runs/{nose,five-layer,resnet18}/model.safetensors

ftgan train deepface "$data" -o runs/deepface-3d
ftgan train deepface "$data" -o runs/deepface-2d --config "$(dirname "$0")/deepface-2d.toml"
for dataset in london hpid; do
  ftgan benchmark recognition "$data/$dataset" -o runs/deepface-$dataset \
    --method original --method matcher --recognizer=runs/deepface-{3d,2d}/model.safetensors
done
