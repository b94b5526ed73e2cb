#!/usr/bin/env bash
# Runs three nodes on this machine until Ctrl-C. Arguments are passed to each node.
#
#   DIR         their data and secret (default ./throttled-data/cluster)
#   PORTS       for clients           (default "6379 6380 6381")
#   PEER_PORTS  for each other        (default "7379 7380 7381")
#   BINARY      the server            (default: built from this checkout)
set -euo pipefail

dir=${DIR:-throttled-data/cluster}
read -ra ports <<<"${PORTS:-6379 6380 6381}"
read -ra peer_ports <<<"${PEER_PORTS:-7379 7380 7381}"
if ((${#ports[@]} != ${#peer_ports[@]})); then
	echo "PORTS and PEER_PORTS must name as many ports" >&2
	exit 1
fi

mkdir -p "$dir"
dir=$(cd "$dir" && pwd)
if [[ -z ${BINARY:-} ]]; then
	BINARY=$dir/throttled
	go build -C "$(dirname "$0")/.." -o "$BINARY" ./cmd/throttled
fi
[[ -s $dir/secret ]] || (umask 077 && head -c 32 /dev/urandom | base64 >"$dir/secret")
peers=$(printf '127.0.0.1:%s,' "${peer_ports[@]}")

# Each node is a job of its own, so Ctrl-C reaches it only through this trap: a second signal would end it uncleanly.
set -m
trap 'kill $(jobs -p) 2>/dev/null || true; wait; exit 0' INT TERM HUP
for i in "${!ports[@]}"; do
	name=node$((i + 1))
	"$BINARY" --listen "127.0.0.1:${ports[i]}" --data-dir "$dir/$name" \
		--peer-listen "127.0.0.1:${peer_ports[i]}" --peers "${peers%,}" --cluster-secret-file "$dir/secret" \
		"$@" 2> >(while IFS= read -r line; do printf '%s %s\n' "$name" "$line"; done) &
	echo "$name is process $!, for clients on 127.0.0.1:${ports[i]}"
done
wait
echo "every node has exited" >&2
exit 1
