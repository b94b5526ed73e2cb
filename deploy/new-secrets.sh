#!/bin/sh
# Makes the passwords, the cluster secret and a self-signed certificate that
# compose.yaml and kubernetes.yaml expect, in ./secrets/files beside this script.
# Arguments are further host names or IP addresses for the certificate. Needs openssl.
set -eu
cd "$(dirname "$0")"

# A client that dials an address looks for it only among the IP entries.
names=IP:127.0.0.1
for name in ::1 localhost node1 node2 node3 throttled "$@"; do
	case $name in
	'' | -* | *[!0-9A-Za-z.:*_-]*)
		echo "$0: '$name' is not a host name or an IP address" >&2
		exit 2
		;;
	*:*) names=$names,IP:$name ;;
	*[!0-9.]*) names=$names,DNS:$name ;;
	*) names=$names,IP:$name ;;
	esac
done

# The outer directory keeps other users out, so the files can be readable by a
# container's user. If it exists this fails: secrets in use are never replaced.
mkdir -m 700 secrets
# A run that fails leaves nothing behind that would stop the next.
trap 'rm -r secrets' EXIT
mkdir -m 755 secrets/files
for secret in password admin-password cluster-secret; do
	openssl rand -hex 24 >"secrets/files/$secret"
done

# OpenSSL's own configuration would mark the certificate as an authority's, which
# some clients, such as valkey-glide, refuse from a server.
cat >secrets/openssl.cnf <<END
[req]
prompt = no
distinguished_name = subject
x509_extensions = extensions
[subject]
CN = throttled
[extensions]
basicConstraints = critical, CA:FALSE
extendedKeyUsage = serverAuth, clientAuth
subjectKeyIdentifier = hash
subjectAltName = $names
END
openssl ecparam -name prime256v1 -genkey -noout -out secrets/files/tls.key
openssl req -x509 -config secrets/openssl.cnf -sha256 -days 365 -key secrets/files/tls.key -out secrets/files/tls.crt
chmod 644 secrets/files/*
trap - EXIT
echo "wrote $PWD/secrets/files"
