#!/bin/sh
# Makes the passwords, the cluster secret and a self-signed certificate that
# compose.yaml and kubernetes.yaml expect, in ./secrets/files beside this script.
# Arguments are further host names for the certificate. Needs openssl.
set -eu
cd "$(dirname "$0")"

names=IP:127.0.0.1
for name in localhost node1 node2 node3 throttled "$@"; do
	names=$names,DNS:$name
done

# The outer directory keeps other users out, so the files can be readable by a
# container's user. If it exists this fails: secrets in use are never replaced.
mkdir -m 700 secrets
mkdir -m 755 secrets/files
cd secrets/files
for secret in password admin-password cluster-secret; do
	openssl rand -hex 24 >"$secret"
done
openssl ecparam -name prime256v1 -genkey -noout -out tls.key
openssl req -x509 -key tls.key -out tls.crt -days 365 -subj /CN=throttled -addext "subjectAltName=$names"
chmod 644 ./*
echo "wrote $PWD"
