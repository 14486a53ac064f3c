#!/bin/sh
# Runs a command with the development dependencies installed and on the PATH.
set -eu

version=$(node --version 2>/dev/null || echo none)
major=$(echo "$version" | tr -cd '0-9.' | cut -d. -f1)
if [ "${major:-0}" -lt 26 ]; then
	echo "This needs Node.js 26 or later, and found $version. Get it from https://nodejs.org." >&2
	exit 1
fi

# A pull can change the lockfile, and `npm install --omit=dev` leaves the tools out.
if [ ! -x node_modules/.bin/tsx ] || [ package-lock.json -nt node_modules/.package-lock.json ]; then
	npm ci --include=dev
fi
PATH="$PWD/node_modules/.bin:$PATH" exec "$@"
