#!/usr/bin/env bash
# Rebuild the bundled weights from the train people, then their thresholds. The same command resumes.
#
#     scripts/train_bundled.sh DATA [aligner] [keypoints] [face3d] [frontalizer] [thresholds]
#
# DATA holds hpid/, london/, people.csv and landmarks68.csv. Each stage uses the ones before it.
set -euo pipefail
data=$1
shift
[ $# -gt 0 ] || set -- aligner keypoints face3d frontalizer thresholds

for stage; do
  case $stage in
    thresholds)
      for recognizer in facenet dlib; do
        ftgan calibrate "$data" --recognizer $recognizer --cache runs/calibration.sqlite \
          -o ftgan/weights/thresholds-$recognizer.json
      done
      continue
      ;;
    frontalizer)
      ftgan train frontalizer "$data" -o runs/warm-start --config scripts/warm-start.toml
      ftgan train frontalizer "$data" -o runs/frontalizer --config scripts/bundled.toml \
        --init runs/warm-start/model.safetensors
      ;;
    *) ftgan train "$stage" "$data" -o "runs/$stage" ;;
  esac
  cp "runs/$stage/model.safetensors" "ftgan/weights/$stage.safetensors"
done
