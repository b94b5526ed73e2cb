// Package certificate holds the TLS settings for clients and HTTP, which can change while the server runs.
package certificate

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"sync/atomic"
)

// Store has the settings that were last loaded. It is safe for concurrent use.
type Store struct{ config atomic.Pointer[tls.Config] }

// Load takes the contents of a certificate file, its key file and, if clients
// must show a certificate, their authority's file. On an error the old settings stay.
func (s *Store) Load(files [][]byte) error {
	pair, err := tls.X509KeyPair(withoutMark(files[0]), withoutMark(files[1]))
	if err != nil {
		return err
	}
	config := &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}
	if len(files) > 2 {
		config.ClientAuth = tls.RequireAndVerifyClientCert
		if config.ClientCAs, err = Authorities(files[2]); err != nil {
			return err
		}
	}
	s.config.Store(config)
	return nil
}

// Authorities reads a file of PEM certificates.
func Authorities(file []byte) (*x509.CertPool, error) {
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(withoutMark(file)) {
		return nil, errors.New("the authority's file has no PEM certificate in it")
	}
	return pool, nil
}

func withoutMark(file []byte) []byte { return bytes.TrimPrefix(file, []byte("\ufeff")) }

// Current returns the settings as they are now, which must not be changed.
func (s *Store) Current() *tls.Config { return s.config.Load() }

// Config returns settings under which each handshake uses the current ones.
func (s *Store) Config() *tls.Config {
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return s.Current(), nil }}
}
