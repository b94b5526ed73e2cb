//go:build linux

package main

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"time"
)

// selfSigned writes a certificate for loopback into dir. It returns a client's
// settings that trust it, and the flags that have a server use it.
func selfSigned(dir string, forRedis bool) (*tls.Config, []string, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(24 * time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return nil, nil, err
	}
	key, err := x509.MarshalPKCS8PrivateKey(private)
	if err != nil {
		return nil, nil, err
	}
	text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
	client := &tls.Config{RootCAs: x509.NewCertPool()}
	client.RootCAs.AppendCertsFromPEM(text)

	file := filepath.Join(dir, "server.pem")
	flags := []string{"--tls-cert", file, "--tls-key", file}
	if forRedis {
		flags = []string{"--tls-cert-file", file, "--tls-key-file", file, "--tls-auth-clients", "no"}
	}
	text = append(text, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	return client, flags, os.WriteFile(file, text, 0o600)
}
