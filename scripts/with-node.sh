#!/bin/sh
# Runs a command with a Node that Pi accepts and with the development dependencies installed.
set -eu

node_is_new_enough() {
	node -e 'const [a, b] = process.versions.node.split(".").map(Number); process.exit(a * 100 + b >= 2219 ? 0 : 1)' 2>/dev/null
}

node_is_new_enough || PATH="$PWD/.node/bin:$PATH"
if ! node_is_new_enough; then
	if ! command -v micromamba >/dev/null; then
		echo "Pi needs Node 22.19 or later. Install it, or install micromamba so that this script can." >&2
		exit 1
	fi
	micromamba create --yes --quiet --prefix "$PWD/.node" --channel conda-forge 'nodejs>=22.19,<23'
	hash -r
fi

[ -x node_modules/.bin/tsx ] || npm ci --include=dev
PATH="$PWD/node_modules/.bin:$PATH" exec "$@"
