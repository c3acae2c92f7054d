#!/bin/sh
# Installs the wheel, the source archive and the last commit, each from nothing, and runs the demo outside the checkout.
set -eu
checkout=$(pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
"$BIN/python" -m build --outdir "$work/dist" > /dev/null
for source in "$work"/dist/*.whl "$work"/dist/*.tar.gz "git+file://$checkout"; do
    place=$(mktemp -d "$work/run.XXXXXX")
    "$BIN/python" -m venv "$place/venv"
    "$place/venv/bin/python" -m pip install --quiet --disable-pip-version-check "$source"
    (cd "$place" && venv/bin/labelcost demo > /dev/null && test -s labelcost-demo/demo.lcm)
    echo "ok: ${source##*/}"
done
