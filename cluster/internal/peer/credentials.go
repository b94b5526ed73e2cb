package peer

import (
	"crypto/ed25519"
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"math/big"
	"slices"
	"sync"

	"throttled/internal/secret"
)

// Peers speak TLS 1.3, and each end proves that it holds a key derived from
// the cluster secret. Anyone who connects sees the public half, so the
// derivation is slow, to make guessing the secret from it slow too.
const (
	keySalt       = "throttled peer key 1"
	keyIterations = 200_000
)

var errWrongSecret = errors.New("the peer has a different --cluster-secret")

// credentials holds one certificate for each accepted value of the cluster secret. There are
// several while the secret is being rotated. It is safe for concurrent use.
type credentials struct {
	secret *secret.Secret

	mutex        sync.Mutex
	values       []string
	certificates []tls.Certificate
}

// current returns the certificates. The first is the one that this node presents.
func (c *credentials) current() []tls.Certificate {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if values := c.secret.Values(); !slices.Equal(values, c.values) {
		c.values, c.certificates = values, nil
		for _, value := range values {
			c.certificates = append(c.certificates, certificateFor(value))
		}
	}
	return c.certificates
}

func certificateFor(value string) tls.Certificate {
	// Neither call can fail with these arguments.
	seed, _ := pbkdf2.Key(sha256.New, value, []byte(keySalt), keyIterations, ed25519.SeedSize)
	key := ed25519.NewKeyFromSeed(seed)
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	der, _ := x509.CreateCertificate(nil, template, template, key.Public(), key)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
}

// config returns the TLS configuration, which is the same for both ends of a connection.
func (c *credentials) config() *tls.Config {
	certificates := c.current()
	return &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: certificates[:1],
		ClientAuth:   tls.RequireAnyClientCert,
		// There is no authority and no name to check. VerifyConnection checks the key itself.
		InsecureSkipVerify:          true,
		SessionTicketsDisabled:      true,
		DynamicRecordSizingDisabled: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			for _, known := range certificates {
				if known.PrivateKey.(ed25519.PrivateKey).Public().(ed25519.PublicKey).Equal(state.PeerCertificates[0].PublicKey) {
					return nil
				}
			}
			return errWrongSecret
		},
	}
}
