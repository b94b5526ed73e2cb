package operations

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"testing"
	"time"

	"throttled/integration/harness"
)

// identity is a certificate and its key.
type identity struct {
	tls.Certificate
	certPEM, keyPEM string
}

// issue makes a certificate for one name. With no parent it is an authority's.
func issue(t *testing.T, name string, parent *identity) *identity {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	harness.Check(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: []string{name}, NotAfter: time.Now().Add(time.Hour),
		IsCA: parent == nil, BasicConstraintsValid: true,
	}
	signer := tls.Certificate{Leaf: template, PrivateKey: key}
	if parent != nil {
		signer = parent.Certificate
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, key.Public(), signer.PrivateKey)
	harness.Check(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	harness.Check(t, err)
	certPEM, keyPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	harness.Check(t, err)
	return &identity{pair, string(certPEM), string(keyPEM)}
}

// serverName is not the address that tests dial, as in production it is not the one that a health check dials.
const serverName = "limiter.test"

// secured is the files of a server with TLS.
type secured struct {
	authority, server *identity
	certFile, keyFile string
}

func newSecured(t *testing.T) secured {
	authority := issue(t, "authority.test", nil)
	server := issue(t, serverName, authority)
	return secured{authority, server, newFile(t, server.certPEM), newFile(t, server.keyPEM)}
}

func (f secured) flags(more ...string) []string {
	return append([]string{"--tls-cert", f.certFile, "--tls-key", f.keyFile}, more...)
}

// client trusts the server, and shows the certificate, if any, whoever the server asks for.
func (f secured) client(shows *identity) *tls.Config {
	config := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: serverName}
	config.RootCAs.AddCert(f.authority.Leaf)
	if shows != nil {
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &shows.Certificate, nil }
	}
	return config
}

// seenBy is the same server, for a client with other TLS settings.
func seenBy(s *harness.Server, config *tls.Config) *harness.Server {
	return &harness.Server{Addr: s.Addr, HTTPAddr: s.HTTPAddr, Config: harness.Config{TLS: config, Password: s.Password}}
}
