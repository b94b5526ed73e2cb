//go:build unix

package failover

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"throttled/integration/harness"
)

func TestListAndRemove(t *testing.T) {
	t.Parallel()
	c := startThree(t)
	leader, follower, removed := roles(t, c)
	list := follower.Client(t).Call("CL.NODE", "LIST").String()
	for s, role := range map[*harness.Server]string{leader: "leader", follower: "voter", removed: "voter"} {
		line := fmt.Sprintf(`id=%s address=%s role=%s reachable=true release=\S+ applied=[1-9]`, idOf(t, s), s.PeerAddr, role)
		if !regexp.MustCompile(line).MatchString(list) {
			t.Errorf("no line of %q matches %s", list, line)
		}
	}
	expect(t, follower, "CL.NODE REMOVE nobody", "ERR there is no member ...")
	expect(t, follower, "CL.NODE TRANSFER nobody", "ERR there is no member ...")

	id := idOf(t, removed)
	removed.Kill()
	harness.Eventually(t, func() error {
		if list, err := leader.Do("CL.NODE", "LIST"); !strings.Contains(list.String(), "reachable=false") {
			return fmt.Errorf("the dead node is still reachable: %v, %w", list, err)
		}
		return nil
	})
	expect(t, follower, "CL.NODE TRANSFER "+id, "ERR ...")
	expect(t, follower, "CL.NODE REMOVE "+idOf(t, follower), "ERR without * the cluster would have no majority ...")
	expect(t, follower, "CL.NODE REMOVE "+id, "OK")
	awaitMembers(t, leader, follower)
	expect(t, follower, "CL.TAKE k fixed-window 2 1h", "0 2 1 ...")

	harness.Check(t, removed.Launch())
	awaitLog(t, removed, "was removed from the cluster", 1)
	awaitMembers(t, leader, follower)
	wipe(t, removed)
	start(t, c)
	expect(t, removed, "CL.TAKE k fixed-window 2 1h", "0 2 0 ...")
}

func TestRemovingTheLeaderUnderLoad(t *testing.T) {
	t.Parallel()
	c := startThree(t)
	leader, follower, other := roles(t, c)
	l := startLoad(t, follower, other)
	expect(t, leader, "CL.NODE REMOVE "+idOf(t, leader), "OK")
	awaitMembers(t, follower, other)
	awaitLog(t, leader, "was removed from the cluster", 1)
	l.progress()
	l.verify(follower)
}

// In the end no first member is left, so all state has passed through nodes that joined.
func TestEveryNodeIsWipedInTurn(t *testing.T) {
	t.Parallel()
	c := startThree(t)
	populate(t, c.Nodes[0])
	l := startLoad(t, c.Nodes...)
	for i, s := range byPeerAddress(c) {
		if i == 1 { // from here on the log alone is not enough
			for _, other := range c.Others(s) {
				snapshot(t, other)
			}
		}
		old := idOf(t, s)
		wipe(t, s)
		start(t, c)
		if list := s.Client(t).Call("CL.NODE", "LIST").String(); strings.Contains(list, old) {
			t.Errorf("the wiped node's old self %s is still a member: %s", old, list)
		}
		l.progress()
	}
	l.verify(c.Nodes[0])
	wantPopulated(t, c.Nodes[0])
	wantIdentical(t, c.Nodes...)
}

// Two wiped nodes and one that missed a grant must not make a majority that has forgotten it.
func TestWipedNodesDoNotVote(t *testing.T) {
	t.Parallel()
	c := startThree(t)
	leader, follower, behind := roles(t, c)
	behind.Kill()
	expect(t, leader, "CL.TAKE k fixed-window 1 1h", "0 1 0 ...")
	wipe(t, leader)
	wipe(t, follower)
	for _, s := range c.Nodes {
		harness.Check(t, s.Launch())
	}
	awaitLog(t, follower, "is no longer at this address", 1)
	expect(t, behind, "CL.TAKE k fixed-window 1 1h", "TRYAGAIN ...")
	for _, s := range c.Nodes {
		awaitInfo(t, s, "raft_leader_id", "")
	}
}

func TestMemberMovesToAnotherAddress(t *testing.T) {
	t.Parallel()
	c := startThree(t)
	populate(t, c.Nodes[0])
	_, moved, _ := roles(t, c)
	id := idOf(t, moved)
	moved.Kill()
	moved.PeerAddr = harness.Addr(t)
	start(t, c)
	makeLeader(t, moved)
	wantText(t, moved.Client(t).Call("CL.NODE", "LIST").String(), "id="+id+" address="+moved.PeerAddr)
	wantPopulated(t, moved)
}

// Each node runs in a mount namespace whose /etc/hosts is the test's own file.
func TestEveryNodeRestartsWithANewIP(t *testing.T) {
	t.Parallel()
	hosts := filepath.Join(t.TempDir(), "hosts")
	writeFile(t, hosts, "")
	wrap := []string{harness.Need(t, "unshare"), "--map-root-user", "--mount", "sh", "-c", `mount --bind "$0" /etc/hosts && exec "$@"`, hosts}
	if output, status := harness.Run(t, harness.Command(nil, wrap[0], slices.Concat(wrap[1:], []string{"true"})...)); status != 0 {
		harness.Missing(t, "a mount namespace cannot be made: "+output)
	}
	c := layOut(t, 3, harness.Config{Wrap: wrap, Env: []string{"GODEBUG=netdns=go"}})
	var names []string
	for i, s := range c.Nodes {
		names = append(names, fmt.Sprintf("node%d.test:%s", i, harness.Port(s.PeerAddr)))
	}
	for round := range 2 {
		var table strings.Builder
		for i, s := range c.Nodes {
			ip := fmt.Sprintf("127.0.%d.%d", round+1, i+1)
			fmt.Fprintf(&table, "%s node%d.test\n", ip, i)
			s.PeerAddr = ip + ":" + harness.Port(s.PeerAddr)
			setFlag(s, "--advertise", names[i])
			setFlag(s, "--peers", strings.Join(names, ","))
		}
		harness.Check(t, os.WriteFile(hosts, []byte(table.String()), 0o644))
		expect(t, start(t, c).Nodes[round], "CL.TAKE k fixed-window 5 1h", fmt.Sprintf("0 5 %d ...", 4-round))
		killAll(t, c.Nodes...)
	}
}
