#!/usr/bin/env bash
# Print every figure of docs/accuracy.md and docs/model-card.md, and redraw the README's picture.
#
#     scripts/measure.sh DATA
set -euo pipefail
data=$1

ftgan benchmark recognition "$data/london" -o runs/benchmark
ftgan benchmark recognition "$data/london" -o runs/benchmark --ordinary --method original --method gan
ftgan benchmark recognition "$data/hpid" -o runs/benchmark
ftgan benchmark recognition "$data/hpid" -o runs/benchmark --protocol everyone --method original
for recognizer in facenet dlib; do
  python -m scripts.measure_matcher "$data" $recognizer runs/benchmark/embeddings.sqlite
done
python -m scripts.measure_stages "$data"
python -m scripts.measure_model "$data"
python -m scripts.draw_example
