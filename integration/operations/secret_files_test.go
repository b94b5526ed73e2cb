package operations

import (
	"net/http"
	"strings"
	"testing"

	"throttled/integration/harness"
)

// wrappedSecret has the shape of what `openssl rand -base64 49` prints.
const (
	wrappedStart  = "q0Vd1mJx8Zr3TtY7uKp2LwN5sHc9BfGa4EoXiM6yRbUe0WzQnDjS1vCk8lAhP3gF"
	wrappedEnd    = "Zw=="
	wrappedSecret = wrappedStart + "\n" + wrappedEnd + "\n"
)

// refusal starts a server that must exit, and returns what it printed.
func refusal(t *testing.T, flags ...string) string {
	t.Helper()
	return run(t, 1, nil, append(flags, "--data-dir", t.TempDir(), "--listen", harness.Addr(t), "--http", "off")...)
}

func wantNoEcho(t *testing.T, output string) {
	t.Helper()
	if strings.Contains(output, wrappedStart) || strings.Contains(output, wrappedEnd) {
		t.Errorf("the secret is shown: %s", output)
	}
}

func TestCommentsAreNotPasswords(t *testing.T) {
	t.Parallel()
	const comment = "# production"
	s := harness.Start(t, harness.Config{InMemory: true, HTTP: true, Password: password, Args: []string{
		"--password-file", newFile(t, comment+"\n"+password+"\n"),
		"--admin-password-file", newFile(t, "\ufeff  "+comment+"\r\n"+adminPassword),
	}})
	c := s.Client(t)
	c.ExpectArgs([]string{"AUTH", comment}, "WRONGPASS ...")
	c.ExpectArgs([]string{"AUTH", "admin", comment}, "WRONGPASS ...")
	c.Expect("AUTH admin "+adminPassword, "OK")
	get(t, s, "/", http.StatusUnauthorized, as(comment))
}

func TestCommentIsNotAClusterSecret(t *testing.T) {
	t.Parallel()
	const comment = "# production"
	c, err := harness.NewCluster(2, harness.Config{})
	harness.Check(t, err)
	harness.Adopt(t, c.Nodes...)
	// NewCluster ends each node's flags with --cluster-secret and its value.
	copy(c.Nodes[0].Args[len(c.Nodes[0].Args)-2:], []string{"--cluster-secret-file", newFile(t, comment+"\n"+harness.ClusterSecret)})
	copy(c.Nodes[1].Args[len(c.Nodes[1].Args)-2:], []string{"--cluster-secret", comment})
	for _, s := range c.Nodes {
		harness.Check(t, s.Launch())
	}
	harness.Check(t, c.Nodes[0].WaitLog("different --cluster-secret"))
}

func TestDoubtfulSecretFilesStopStartUp(t *testing.T) {
	t.Parallel()
	peer := harness.Addr(t)
	for _, flag := range []string{"--password-file", "--admin-password-file", "--cluster-secret-file"} {
		for content, cause := range map[string]string{
			wrappedSecret:                    "line 2 has under 12 characters",
			"# note\r\n\r\n" + wrappedSecret: "line 4 has under 12 characters",
			"#" + wrappedStart + "\n":        "a secret that starts with #",
		} {
			flags := []string{flag, newFile(t, content)}
			if flag == "--cluster-secret-file" {
				flags = append(flags, "--peers", peer, "--peer-listen", peer)
			}
			output := refusal(t, flags...)
			contains(t, output, flag, cause)
			wantNoEcho(t, output)
		}
	}
}

func TestWrappedSecretIsNotReloaded(t *testing.T) {
	t.Parallel()
	const short = "alone"
	file := newFile(t, "# A secret with no other beside it may be short.\n"+short)
	s := harness.Start(t, harness.Config{InMemory: true, Password: short, Args: []string{"--password-file", file}})
	replace(t, file, wrappedSecret)
	harness.Check(t, s.WaitLog("line 2 has under 12 characters"))
	s.Client(t).Expect("AUTH "+wrappedEnd, "WRONGPASS ...")
	wantNoEcho(t, s.Log())
}

func TestEveryAuthorityOfAJoinedFileCounts(t *testing.T) {
	t.Parallel()
	files, first, second := newSecured(t), issue(t, "first.test", nil), issue(t, "second.test", nil)
	bundle := "\ufeff" + strings.ReplaceAll(first.certPEM, "\n", "\r\n") + "\ufeff" + strings.ReplaceAll(second.certPEM, "\n", "\r")
	s := harness.Start(t, harness.Config{
		InMemory: true, TLS: files.client(issue(t, "app.test", first)), Args: files.flags("--tls-client-ca", newFile(t, bundle)),
	})
	seenBy(s, files.client(issue(t, "app.test", second))).Client(t).Expect("PING", "PONG")
}

func TestDamagedCertificateInABundleStopsStartUp(t *testing.T) {
	t.Parallel()
	files := newSecured(t)
	lines := strings.SplitAfter(files.authority.certPEM, "\n")
	for damaged, cause := range map[string]string{
		strings.Join(lines[:3], ""):            "only 1 of its 2 certificates",
		strings.Join(lines[1:], ""):            "only 1 of its 2 certificates",
		"  " + strings.Join(lines, "  "):       "only 1 of its 2 certificates",
		lines[0] + strings.Join(lines[2:], ""): "certificate 2: ",
	} {
		bundle := newFile(t, files.server.certPEM+damaged)
		contains(t, refusal(t, "--tls-cert", bundle, "--tls-key", files.keyFile), "the certificate's file", cause)
		contains(t, refusal(t, files.flags("--tls-client-ca", bundle)...), "the authority's file", cause)
	}
}
