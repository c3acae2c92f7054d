#!/bin/sh
# Puts the source of a commit in FOLDER/source, and installs it in FOLDER/venv. Usage: release.sh COMMIT FOLDER
set -eu
rm -rf "$2"
mkdir -p "$2/source"
git archive --output "$2/source.tar" "$1"
tar -x -f "$2/source.tar" -C "$2/source"
"$BIN/python" -m venv "$2/venv"
"$2/venv/bin/python" -m pip install --quiet --disable-pip-version-check "$2/source[xlsx,report]"
