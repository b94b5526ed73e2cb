#!/bin/sh
# Builds the release archives and their checksums in dist/VERSION. Needs Go, tar, zip and sha256sum.
set -eu
cd "$(dirname "$0")/.."

version=${1:-}
case $version in
'' | [!0-9]* | *[!0-9A-Za-z.+-]*) echo "usage: $0 VERSION, such as 1.2.0" >&2; exit 2 ;;
esac

out=dist/$version
rm -rf "$out"
for os in linux darwin windows; do
	for arch in amd64 arm64; do
		name=throttled-$version-$os-$arch
		mkdir -p "$out/$name"
		CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -trimpath -ldflags "-s -w -X main.version=$version" -o "$out/$name/" ./cmd/throttled
		GOOS=$os GOARCH=$arch deploy/third-party.sh >"$out/$name/THIRD_PARTY"
		cp -R README.md CHANGELOG.md docs "$out/$name/"
		if [ $os = windows ]; then
			(cd "$out" && zip -qr "$name.zip" "$name")
		else
			tar -C "$out" -czf "$out/$name.tar.gz" "$name"
		fi
		rm -r "${out:?}/$name"
	done
done
cd "$out"
sha256sum throttled-* >SHA256SUMS
cat SHA256SUMS
