//go:build unix && !race

// rueidis is slow to compile with the race detector.

package integration

import (
	"crypto/tls"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"

	"throttled/integration/harness"
	"throttled/internal/certificate"
)

// newSecrets runs a copy of deploy/new-secrets.sh, which writes beside itself.
// It returns the directory of the secrets, and the script's exit status.
func newSecrets(t *testing.T, names ...string) (dir string, status int) {
	harness.Need(t, "openssl")
	script := tempFile(t, "new-secrets.sh", readFile(t, "../deploy/new-secrets.sh"))
	output, status := harness.Run(t, harness.Command(nil, "sh", append([]string{script}, names...)...))
	t.Log(output)
	return filepath.Join(filepath.Dir(script), "secrets"), status
}

func TestEveryClientAcceptsTheGeneratedSecrets(t *testing.T) {
	t.Parallel()
	names := []string{"limiter.test", "192.0.2.1", "2001:db8::1"}
	dir, status := newSecrets(t, names...)
	if status != 0 {
		t.Fatalf("exit status %d", status)
	}
	file := func(name string) string { return filepath.Join(dir, "files", name) }
	secret, cert := strings.TrimSpace(readFile(t, file("password"))), file("tls.crt")
	trusted, err := certificate.Authorities([]byte(readFile(t, cert)))
	harness.Check(t, err)
	config := &tls.Config{RootCAs: trusted, ServerName: "127.0.0.1"}
	s := harness.Start(t, harness.Config{InMemory: true, Password: secret, TLS: config, Args: []string{
		"--password-file", file("password"), "--admin-password-file", file("admin-password"), "--tls-cert", cert, "--tls-key", file("tls.key"),
	}})
	port := harness.Port(s.Addr)

	t.Run("names", func(t *testing.T) {
		for _, name := range append(names, "localhost", "::1", "node1", "node2", "node3", "throttled") {
			conn, err := tls.Dial("tcp", s.Addr, &tls.Config{RootCAs: trusted, ServerName: name})
			harness.Check(t, err)
			conn.Close()
		}
	})
	t.Run("go-redis", func(t *testing.T) {
		client := redis.NewClient(&redis.Options{Addr: s.Addr, Password: secret, TLSConfig: config})
		defer client.Close()
		wantResult(t, "PONG")(client.Ping(t.Context()).Result())
	})
	t.Run("rueidis", func(t *testing.T) {
		client, err := rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{s.Addr}, Password: secret, TLSConfig: config})
		harness.Check(t, err)
		defer client.Close()
		wantResult(t, "PONG")(client.Do(t.Context(), client.B().Ping().Build()).ToString())
	})
	t.Run("redis-cli", func(t *testing.T) {
		cli := harness.Command([]string{"REDISCLI_AUTH=" + secret}, harness.Need(t, "redis-cli"), "-p", port, "--tls", "--cacert", cert, "PING")
		wantText(t, harness.Output(t, cli), "PONG")
	})
	t.Run("redis-py", func(t *testing.T) {
		const ping = "import redis, sys; print(redis.Redis.from_url(sys.argv[1], ssl_ca_certs=sys.argv[2]).ping())"
		wantText(t, harness.Output(t, harness.Command(nil, needPython(t), "-c", ping, "rediss://:"+secret+"@"+s.Addr, cert)), "True")
	})
	t.Run("ioredis, node-redis and valkey-glide", func(t *testing.T) {
		check := harness.Command(nil, needNode(t, clientsDir), filepath.Join(clientsDir, "check_tls.js"), port, secret, cert)
		wantText(t, harness.Output(t, check), "passed")
	})
}

func TestNewSecretsRefusesABadNameAndLeavesNothing(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"--help", "a.test,b.test", "a.test:6379", "10.0.0", "10.0.0.0/8"} {
		dir, status := newSecrets(t, name)
		if _, err := os.Stat(dir); status == 0 || err == nil {
			t.Errorf("%q: exit status %d, and looking for the directory gives %v", name, status, err)
		}
	}
}
