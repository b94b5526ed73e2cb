//go:build linux

package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"throttled/integration/harness"
	"throttled/integration/robustness/disk"
	"throttled/integration/robustness/model"
	"throttled/integration/robustness/network"
	"throttled/internal/fault/script"
)

// rig is a cluster with a handle on all that can go wrong around it.
type rig struct {
	cluster  *harness.Cluster
	machines []*machine
	network  *network.Network
	scratch  string
}

// machine is a node with its disk and its clock.
type machine struct {
	*harness.Server
	index int
	// disk is nil if the node is on the host's.
	disk       *disk.Disk
	script     script.Script
	scriptPath string
}

// mountable says why there can be no faults of the disk, if there cannot.
var mountable = sync.OnceValue(func() error {
	d, err := disk.New()
	if err != nil {
		return err
	}
	return d.Close()
})

// startRig returns a rig that must be closed, even with an error.
func startRig(size int, config harness.Config, ownDisks bool) (r *rig, err error) {
	r = &rig{}
	if r.scratch, err = os.MkdirTemp("", "throttled-rig-"); err != nil {
		return r, err
	}
	config.Tags = []string{"faults"}
	if r.cluster, err = harness.NewCluster(size, config); err != nil {
		return r, err
	}
	var peers []string
	for _, node := range r.cluster.Nodes {
		peers = append(peers, node.PeerAddr)
	}
	if r.network, err = network.New(peers); err != nil {
		return r, err
	}
	for i, node := range r.cluster.Nodes {
		m := &machine{Server: node, index: i, scriptPath: filepath.Join(r.scratch, strconv.Itoa(i))}
		m.Env, r.machines = append(m.Env, script.Variable+"="+m.scriptPath), append(r.machines, m)
		err = m.instruct(func(s *script.Script) { s.Routes = r.network.Routes[i] })
		if err == nil && ownDisks {
			err = m.mount()
		}
		if err != nil {
			return r, err
		}
	}
	if err := r.launch(r.machines...); err != nil {
		return r, err
	}
	return r, r.awaitHealth()
}

func (r *rig) close() {
	for _, m := range r.machines {
		if m.disk != nil {
			m.disk.Set(disk.Healthy) // a process that waits for it cannot die
		}
	}
	if r.cluster != nil {
		r.cluster.Close()
	}
	if r.network != nil {
		r.network.Close()
	}
	for _, m := range r.machines {
		if m.disk != nil {
			_ = m.disk.Close()
		}
	}
	_ = os.RemoveAll(r.scratch)
}

func (m *machine) String() string { return "node " + strconv.Itoa(m.index) }

func (m *machine) mount() (err error) {
	if m.disk, err = disk.New(); err == nil {
		m.DataDir = filepath.Join(m.disk.Path, "data")
	}
	return err
}

func (m *machine) instruct(change func(*script.Script)) error {
	change(&m.script)
	return m.script.Write(m.scriptPath)
}

// wipe kills the node and gives it an empty disk.
func (m *machine) wipe() error {
	if m.Kill(); m.disk == nil {
		return os.RemoveAll(m.DataDir)
	}
	if err := m.disk.Close(); err != nil {
		return err
	}
	return m.mount()
}

// number reads a field of INFO, or 0 if the node does not answer.
func (m *machine) number(field string) int64 {
	info, _ := m.Info()
	n, _ := strconv.ParseInt(info[field], 10, 64)
	return n
}

func each(machines []*machine, do func(*machine) error) (err error) {
	for _, m := range machines {
		err = errors.Join(err, do(m))
	}
	return err
}

func (r *rig) launch(machines ...*machine) error { return each(machines, (*machine).Launch) }

func (r *rig) signal(sig syscall.Signal, machines ...*machine) {
	for _, m := range machines {
		_ = m.Signal(sig) // one that has ended is found when health is awaited
	}
}

func (r *rig) kill(machines ...*machine) {
	r.signal(syscall.SIGKILL, machines...)
	for _, m := range machines {
		m.Kill()
	}
}

func (r *rig) setDisks(condition disk.Condition, machines ...*machine) {
	for _, m := range machines {
		m.disk.Set(condition)
	}
}

// cutPower stops the disks first, so that they have nothing from after the instant.
func (r *rig) cutPower(tear *rand.Rand, machines ...*machine) error {
	r.setDisks(disk.Hung, machines...)
	r.signal(syscall.SIGKILL, machines...)
	r.setDisks(disk.Failing, machines...)
	r.kill(machines...)
	return each(machines, func(m *machine) error { return m.disk.LosePower(tear) })
}

func (r *rig) others(except ...*machine) []*machine {
	return slices.DeleteFunc(slices.Clone(r.machines), func(m *machine) bool { return slices.Contains(except, m) })
}

// leader waits until one node leads, but for those that are left out.
func (r *rig) leader(except ...*machine) (*machine, error) {
	var servers []*harness.Server
	for _, m := range except {
		servers = append(servers, m.Server)
	}
	leader, err := r.cluster.Leader(servers...)
	if err != nil {
		return nil, err
	}
	return r.machines[slices.Index(r.cluster.Nodes, leader)], nil
}

// sever sets what happens to all that goes from some nodes to others.
func (r *rig) sever(from, to []*machine, c network.Condition) {
	for _, a := range from {
		for _, b := range to {
			r.network.Set(a.index, b.index, c)
		}
	}
}

// part sets both directions between some nodes and the rest.
func (r *rig) part(c network.Condition, machines ...*machine) {
	r.sever(machines, r.others(machines...), c)
	r.sever(r.others(machines...), machines, c)
}

// askToLead makes one attempt, and returns nil only if the node was the leader already.
func (m *machine) askToLead() error {
	info, err := m.Info()
	if err != nil || info["raft_role"] == "leader" {
		return err
	}
	reply, err := m.Do("CL.NODE", "TRANSFER", info["raft_node_id"])
	return errors.Join(fmt.Errorf("%v does not lead, and a transfer answered %v", m, reply), err)
}

func (m *machine) lead() error { return harness.Poll(harness.Patience, m.askToLead) }

// awaitHealth waits until the nodes, and no others, are caught-up voters, and each has got a write through.
func (r *rig) awaitHealth() error {
	var exited error
	err := harness.Poll(3*harness.Patience, func() error {
		for _, m := range r.machines {
			if m.Exited() {
				exited = fmt.Errorf("%v has exited by itself: %s", m, lastLine(m.Log()))
				if m.refusedAsDamaged() { // the faults that harm files have dealt with theirs
					exited = fmt.Errorf("%w: %w", model.ErrBreach, exited)
				}
				return nil
			}
			info, err := m.Info()
			if err != nil || info["raft_ready"] != "1" || info["raft_voters"] != strconv.Itoa(len(r.machines)) {
				return errors.Join(fmt.Errorf("%v is a %s, ready %s, among %s voters", m, info["raft_role"], info["raft_ready"], info["raft_voters"]), err)
			}
		}
		return each(r.machines, func(m *machine) error {
			reply, err := m.Do("CL.TAKE", "health", "token-bucket", "1000", "1s")
			return errors.Join(err, reply.Err())
		})
	})
	if err != nil {
		return fmt.Errorf("the cluster did not recover: %w", err)
	}
	return exited
}

var (
	finalLine = regexp.MustCompile(`.*\n?$`)
	crashMark = regexp.MustCompile(`(?m)^(panic: |fatal error: |WARNING: DATA RACE).*`)
)

func lastLine(log string) string { return finalLine.FindString(log[max(0, len(log)-1000):]) }

func (m *machine) refusedAsDamaged() bool { return strings.Contains(lastLine(m.Log()), "damaged") }

// crashes reports every node that has ever panicked.
func (r *rig) crashes() error {
	return each(r.machines, func(m *machine) error {
		if m.Process != nil && crashMark.MatchString(m.Log()) {
			return fmt.Errorf("%v crashed: %s", m, crashMark.FindString(m.Log()))
		}
		return nil
	})
}
