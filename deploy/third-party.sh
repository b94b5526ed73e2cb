#!/bin/sh
# Prints the licences of everything that is built into the server, for GOOS and GOARCH.
set -eu
cd "$(dirname "$0")/.."

show() {
	title=$1
	shift
	[ $# -gt 0 ] || { echo "$title has no licence file" >&2; exit 1; }
	printf '\n\n======== %s\n\n' "$title"
	cat "$@"
}

echo "throttled includes the following software, unmodified."
echo "The source of each Go module is available by: go mod download NAME@VERSION"
show "Go $(go env GOVERSION)" "$(go env GOROOT)/LICENSE"
show uPlot monitor/web/uplot/LICENSE

modules=$(CGO_ENABLED=0 go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}}@{{.Version}} {{.Dir}}{{end}}{{end}}' ./cmd/throttled)
echo "$modules" | sort -u | while read -r module directory; do
	set --
	for file in "$directory"/LICEN[CS]E* "$directory"/Licen[cs]e* "$directory"/COPYING* "$directory"/NOTICE*; do
		if [ -f "$file" ]; then set -- "$@" "$file"; fi
	done
	show "$module" "$@"
done
