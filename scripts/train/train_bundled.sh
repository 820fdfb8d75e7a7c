#!/usr/bin/env bash
# Train the bundled weights further on the train people, then set their thresholds. The same command resumes.
#
#     scripts/train/train_bundled.sh DATASETS [masks] [keypoints] [aligner] [quality] [face3d] [covers] [frontalizer] [thresholds]
#
# DATASETS holds data/ (hpid/, london/, people.csv, landmarks68.csv), portraits/, head/ (ICT-FaceKit) and cfp/.
# Each stage uses the ones before it.
set -euo pipefail
sets=$1
shift
[ $# -gt 0 ] || set -- masks keypoints aligner quality face3d covers frontalizer thresholds
further=(--portraits "$sets/portraits" --head "$sets/head" --init bundled)

calibrate() {
  ftgan calibrate "$sets/data" "$sets/cfp" --portraits "$sets/portraits" --group-by={ethnicity,gender} \
    --cache runs/calibration.sqlite -o "ftgan/weights/thresholds-$1.json" "${@:2}"
}

for stage; do
  case $stage in
    thresholds)
      for name in mobilefacenet sface facenet dlib; do calibrate $name --recognizer $name; done
      for name in facenet dlib; do calibrate $name-refined --recognizer $name --refine; done
      continue
      ;;
    face3d) ftgan train face3d "$sets/data" -o runs/face3d ;;
    masks) ftgan train masks -o runs/masks "${further[@]}" ;;
    frontalizer) ftgan train frontalizer "$sets/data" -o runs/frontalizer "${further[@]}" --config scripts/train/bundled.toml ;;
    *) ftgan train "$stage" "$sets/data" -o "runs/$stage" "${further[@]}" ;;
  esac
  cp "runs/$stage/model.safetensors" "ftgan/weights/$stage.safetensors"
done
