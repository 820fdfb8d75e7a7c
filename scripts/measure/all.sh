#!/usr/bin/env bash
# Print every figure of docs/accuracy.md and docs/model-card.md, and redraw the manual's pictures.
#
#     scripts/measure/all.sh DATASETS
#
# scripts/README.md says what DATASETS holds.
set -euo pipefail
data=$1/data cfp=$1/cfp cache=runs/measured/embeddings.sqlite

benchmark() {
  ftgan benchmark recognition "$@" -o runs/measured --recognizer={dlib,facenet}
}

benchmark "$cfp" --recognizer sface --method={original,gan,refined,fused}
benchmark "$data/london" --recognizer sface --method={original,warp,gan,refined}
benchmark "$data/london" --ordinary --method={original,gan}
benchmark "$data/hpid" --method={original,gan,refined}
ftgan train deepface "$data" -o runs/deepface
for pairs in "$cfp" "$1/lfw"; do
  ftgan benchmark pairs "$pairs" -o runs/measured --method={original,align,warp,gan,refined,fused,matcher} \
    --recognizer={dlib,facenet,sface,mobilefacenet,runs/deepface/model.safetensors}
done
python -m scripts.measure.framing "$1" $cache runs/sheets
ftgan export --pipeline -o runs/pipeline.onnx
python -m scripts.measure.export "$cfp" $cache runs/pipeline.onnx
python -m scripts.measure.covers "$cfp"
python -m scripts.measure.skin_tones "$cfp" $cache
python -m scripts.measure.cfp "$cfp" $cache quality
python -m scripts.measure.cfp "$cfp" $cache combine
python -m scripts.measure.cfp_keypoints "$cfp"
for matcher in mobilefacenet sface facenet dlib "dlib --refine"; do
  echo "The matcher with $matcher"
  python -m scripts.measure.cfp "$cfp" $cache identify $matcher
  python -m scripts.measure.matcher "$data" $cache $matcher
  python -m scripts.measure.strangers "$1" $cache $matcher
done
python -m scripts.measure.spoilt "$1"
python -m scripts.measure.stages "$data"
python -m scripts.measure.model "$data" "$1/portraits"
python -m scripts.pictures.draw_example
python -m scripts.pictures.draw_page
