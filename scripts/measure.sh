#!/usr/bin/env bash
# Print every figure of docs/accuracy.md and docs/model-card.md, and redraw the manual's pictures.
#
#     scripts/measure.sh DATASETS
#
# DATASETS holds data/, portraits/ and cfp/, as for train_bundled.sh.
set -euo pipefail
data=$1/data cfp=$1/cfp

ftgan benchmark recognition "$cfp" -o runs/cfp --method={original,gan,refined,matcher}
python -m scripts.measure_cfp "$cfp" runs/cfp/embeddings.sqlite
python -m scripts.cfp_keypoints "$cfp"
ftgan benchmark recognition "$data/london" -o runs/benchmark --method={original,warp,gan,refined,matcher}
ftgan benchmark recognition "$data/london" -o runs/benchmark --ordinary --method={original,gan}
ftgan benchmark recognition "$data/hpid" -o runs/benchmark --method={original,warp,gan,refined}
python -m scripts.measure_matcher "$data" facenet runs/benchmark/embeddings.sqlite
python -m scripts.measure_matcher "$data" dlib runs/benchmark/embeddings.sqlite
python -m scripts.measure_matcher "$data" dlib runs/benchmark/embeddings.sqlite --refine
python -m scripts.measure_spoilt "$1"
python -m scripts.measure_stages "$data"
python -m scripts.measure_model "$data" "$1/portraits"
python -m scripts.draw_example
python -m scripts.draw_page
