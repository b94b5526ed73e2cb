package operations

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"throttled/integration/harness"
)

var dashboardPaths = []string{"/", "/main.js", "/api/overview", "/api/key?key=k"}

func TestDashboardNeedsThePassword(t *testing.T) {
	t.Parallel()
	s := startWithPassword(t, "--admin-password", adminPassword)
	for _, path := range dashboardPaths {
		contains(t, get(t, s, path, http.StatusUnauthorized).header.Get("WWW-Authenticate"), "Basic")
		get(t, s, path, http.StatusUnauthorized, as(password+"x"))
		get(t, s, path, http.StatusOK, as(adminPassword))
		p := get(t, s, path, http.StatusOK, as(password), host("limiter.test"))
		contains(t, p.header.Get("Content-Security-Policy"), "default-src 'none'", "frame-ancestors 'none'")
		contains(t, p.header.Get("Cache-Control"), "no-store")
		get(t, s, path, http.StatusMethodNotAllowed, as(password), method(http.MethodPost))
	}
	get(t, s, "/healthz", http.StatusOK)
	get(t, s, "/readyz", http.StatusOK)
}

func TestDashboardWithoutAPasswordRefusesForeignHosts(t *testing.T) {
	t.Parallel()
	s := start(t)
	for _, path := range dashboardPaths {
		for _, name := range []string{s.HTTPAddr, "localhost", "LOCALHOST:8080", "[::1]:9379"} {
			get(t, s, path, http.StatusOK, host(name))
		}
		for _, name := range []string{"elsewhere.test", "localhost.elsewhere.test", "127.0.0.1.elsewhere.test:9379", "192.0.2.1", ":9379"} {
			get(t, s, path, http.StatusForbidden, host(name), as("anything"))
		}
	}
	get(t, s, "/readyz", http.StatusOK, host("elsewhere.test"))
}

func lookUp(t *testing.T, s *harness.Server, typed string) (fields [][2]string) {
	t.Helper()
	harness.Check(t, json.Unmarshal([]byte(get(t, s, "/api/key?key="+url.QueryEscape(typed), http.StatusOK).body), &fields))
	return fields
}

func TestAnyKeyCanBeLookedUpAsItIsShown(t *testing.T) {
	t.Parallel()
	s := start(t)
	c := s.Client(t)
	for key, shown := range map[string]string{
		"user:42": "user:42", "two words": `"two words"`, "\xff\x00\n": `"\xff\x00\n"`, `"q"`: `"\"q\""`, "": `""`,
		"\u202eflip":                   `"\xe2\x80\xaeflip"`,
		strings.Repeat("\xff", 16<<10): `"` + strings.Repeat(`\xff`, 16<<10) + `"`,
	} {
		c.ExpectArgs([]string{"CL.TAKE", key, "fixed-window", "9", "1h", "COST", "4"}, "0 ...")
		if fields := lookUp(t, s, shown); fields[0] != [2]string{"key", shown} || !slices.Contains(fields, [2]string{"used:0", "4"}) {
			t.Errorf("%.40q: got %.100q", key, fields)
		}
	}
	if got := lookUp(t, s, "two words")[0][1]; got != `"two words"` {
		t.Errorf("a key without quotes was read as %s", got)
	}
	for _, typed := range []string{`"open`, `"a" "b"`, strings.Repeat("k", 16<<10+1)} {
		get(t, s, "/api/key?key="+url.QueryEscape(typed), http.StatusBadRequest)
	}
}

func TestEveryNodeShowsTheLeadersCounts(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3, harness.Config{HTTP: true})
	leader, err := cluster.Leader()
	harness.Check(t, err)
	follower := cluster.Others(leader)[0]
	c := follower.Client(t)
	c.Expect("CL.RULE SET user:* sliding-log 2 1h", "OK")
	for _, limited := range []string{"0", "0", "1"} {
		c.Expect("CL.TAKE user:1", limited+" ...")
	}
	source := func(s *harness.Server) string {
		var overview struct{ Traffic struct{ Source string } }
		harness.Check(t, json.Unmarshal([]byte(get(t, s, "/api/overview", http.StatusOK).body), &overview))
		return overview.Traffic.Source
	}
	before := source(leader)
	for _, s := range cluster.Nodes {
		const counts = `"calls":{"allowed":2,"denied":1,"shadow":0}`
		contains(t, get(t, s, "/api/overview", http.StatusOK).body, before, counts+`,"rules":[{"line":"user:* sliding-log 2 1h",`+counts,
			`"busiest":[{"key":"user:1","calls":3}],"denied":[{"key":"user:1","calls":1}]`)
	}

	// Metrics stay with the node that decided, so that a sum over the nodes counts each call once.
	const allowed, leads = `throttled_calls_total{algorithm="sliding-log",result="allowed"}`, `throttled_raft_role{role="leader"}`
	onLeader := scrape(t, leader)
	onLeader.want(t, series{allowed: 2, leads: 1, "throttled_raft_voters": 3})
	scrape(t, follower).want(t, series{allowed: 0, leads: 0, "throttled_raft_has_leader": 1})
	if onLeader["throttled_raft_commit_duration_seconds_count"] < 3 {
		t.Error("commits are not timed")
	}

	c.Expect("CL.NODE TRANSFER", "OK")
	if after := source(follower); after == before || after == "" {
		t.Errorf("the counts of a new leader have source %q, and the old one's %q", after, before)
	}
}

// markupKey is also in testdata/browser/check.js.
const markupKey = "<script>window.ran=1</script><img/src=x/onerror=window.ran=1>"

// keepBusy sends the traffic of a small service until the test ends.
func keepBusy(t *testing.T, s *harness.Server) {
	c := s.Client(t)
	c.ExpectArgs([]string{"CL.RULE", "LOAD", `
		api:* token-bucket 900 1s BURST 300
		api:* sliding-window 8 1s SHADOW
		login:* sliding-log 5 1m PENALTY 5m
		user:* token-bucket 100 1m BURST 20 AND fixed-window 5000 day
		<b>* BLOCK`}, "OK")
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		for round := 0; round < 3000 && t.Context().Err() == nil; round++ {
			commands := [][]string{{"CL.TAKE", "login:alice"}, {"CL.TAKE", "<b>\xff\x00"}}
			for i := range 40 {
				commands = append(commands, []string{"CL.TAKE", "api:" + []string{"search", "orders", "search", "export"}[i%4]},
					[]string{"CL.TAKE", fmt.Sprint("user:", (round*40+i)%5000)})
			}
			for range 4 {
				commands = append(commands, []string{"CL.THROTTLE", markupKey, "15", "30", "60"})
			}
			if _, err := c.Pipeline(commands...); err != nil {
				return // the browser's checks end by killing the server
			}
			time.Sleep(20 * time.Millisecond)
		}
	})
}

func TestDashboardInChromium(t *testing.T) {
	t.Parallel()
	node, chromium, dir := harness.Need(t, "node"), harness.Need(t, "chromium"), filepath.Join("testdata", "browser")
	if _, err := os.Stat(filepath.Join(dir, "node_modules")); err != nil {
		harness.Missing(t, "run `npm ci` in "+dir)
	}
	cluster := harness.StartCluster(t, 3, harness.Config{HTTP: true, Password: password, Args: []string{"--password", password, "--max-memory", "512MiB"}})
	leader, err := cluster.Leader()
	harness.Check(t, err)
	follower := cluster.Others(leader)[0]
	keepBusy(t, follower)
	browser := harness.Background(t, harness.Command(nil, node, filepath.Join(dir, "check.js"),
		chromium, "http://"+follower.HTTPAddr, password, fmt.Sprint(follower.Pid())))
	if err := browser.Wait(4 * harness.Patience); err != nil {
		t.Fatalf("%v\n%s", err, browser.Log())
	}
}
