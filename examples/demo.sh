#!/bin/sh
# Classifies a picture that the demo's model never saw in training.
set -eu

penlight=${1:?usage: examples/demo.sh PATH_TO_PENLIGHT}
folder=$(dirname "$0")/fashion

set -- "$penlight" run "$folder/model.pt" "$folder/picture.png" --grey --resize 28 --crop 28 \
  --labels "$folder/labels.txt"
printf '$ %s\n' "$*"
exec "$@"
