package certificate

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"testing"
)

func FuzzNoCertificateIsSkipped(f *testing.F) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		f.Fatal(err)
	}
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, private)
	if err != nil {
		f.Fatal(err)
	}
	one := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	f.Add(one)
	f.Add(bytes.Join([][]byte{one, one}, []byte("\ufeff")))
	f.Add(bytes.Join([][]byte{one, one[:100]}, nil))
	f.Add(bytes.Join([][]byte{one, bytes.TrimSpace(one), one}, nil))
	f.Fuzz(func(t *testing.T, file []byte) {
		certificates, err := parseAll(file)
		begun := bytes.Count(file, []byte("-----BEGIN CERTIFICATE-----"))
		if err == nil && len(certificates) < max(begun, 1) {
			t.Errorf("%d certificates begin, and %d were read", begun, len(certificates))
		}
	})
}
