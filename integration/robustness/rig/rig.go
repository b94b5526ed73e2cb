//go:build linux

// Package rig runs a cluster of real processes with a handle on all that can go
// wrong around it: the links between its nodes, their disks and their clocks.
// It knows nothing of what clients ask, or of which faults come when.
package rig

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"syscall"

	"throttled/integration/harness"
	"throttled/integration/robustness/disk"
	"throttled/integration/robustness/network"
	"throttled/internal/fault/script"
)

// A Rig is a cluster whose nodes reach each other through proxies. Clients reach the nodes directly.
type Rig struct {
	Machines []*Machine
	Network  *network.Network

	cluster *harness.Cluster
	scratch string
}

// Options say what cluster to start.
type Options struct {
	Size int
	// Config is that of every node. The binary must have been built with the tag "faults".
	Config harness.Config
	// OwnDisks gives each node a disk.Disk, which can fail, in place of a folder on the host's disk.
	OwnDisks bool
	// Prepare, if set, is called before any node is launched.
	Prepare func(*Rig)
}

// Mountable says why the nodes cannot have disks of their own, if they cannot.
var Mountable = sync.OnceValue(func() error {
	d, err := disk.New()
	if err != nil {
		return err
	}
	return d.Close()
})

// Start launches a cluster and waits until it is healthy. The rig must be closed, even after an error.
func Start(options Options) (r *Rig, err error) {
	r = &Rig{}
	r.scratch, err = os.MkdirTemp("", "throttled-rig-")
	if err != nil {
		return r, err
	}
	options.Config.Tags = []string{"faults"}
	r.cluster, err = harness.NewCluster(options.Size, options.Config)
	if err != nil {
		return r, err
	}
	var peers []string
	for _, node := range r.cluster.Nodes {
		peers = append(peers, node.PeerAddr)
	}
	r.Network, err = network.New(peers)
	if err != nil {
		return r, err
	}
	for i, node := range r.cluster.Nodes {
		m := &Machine{Server: node, Index: i, scriptPath: filepath.Join(r.scratch, strconv.Itoa(i))}
		m.Env = append(m.Env, script.Variable+"="+m.scriptPath)
		r.Machines = append(r.Machines, m)
		err = m.Instruct(func(s *script.Script) { s.Routes = r.Network.Routes[i] })
		if err == nil && options.OwnDisks {
			err = m.mount()
		}
		if err != nil {
			return r, err
		}
	}
	if options.Prepare != nil {
		options.Prepare(r)
	}
	if err := r.Launch(r.Machines...); err != nil {
		return r, err
	}
	return r, r.AwaitHealth()
}

// Close kills the nodes and removes their data. Their logs can still be read.
func (r *Rig) Close() {
	for _, m := range r.Machines {
		if m.Disk != nil {
			m.Disk.Set(disk.Healthy) // A process that waits for its disk cannot die.
		}
	}
	if r.cluster != nil {
		r.cluster.Close()
	}
	if r.Network != nil {
		r.Network.Close()
	}
	for _, m := range r.Machines {
		if m.Disk != nil {
			_ = m.Disk.Close()
		}
	}
	_ = os.RemoveAll(r.scratch)
}

// Servers returns the nodes as the harness knows them.
func (r *Rig) Servers() []*harness.Server { return r.cluster.Nodes }

// Each calls do for every machine, and joins the errors.
func Each(machines []*Machine, do func(*Machine) error) (err error) {
	for _, m := range machines {
		err = errors.Join(err, do(m))
	}
	return err
}

// Launch starts the machines' processes, and does not wait for them to serve.
func (r *Rig) Launch(machines ...*Machine) error { return Each(machines, (*Machine).Launch) }

// Signal ignores a process that has ended, which AwaitHealth will report.
func (r *Rig) Signal(sig syscall.Signal, machines ...*Machine) {
	for _, m := range machines {
		m.paused.Store(sig == syscall.SIGSTOP)
		_ = m.Signal(sig)
	}
}

// Kill ends the machines' processes at the same moment, and waits until they are gone.
func (r *Rig) Kill(machines ...*Machine) {
	r.Signal(syscall.SIGKILL, machines...)
	for _, m := range machines {
		m.Kill()
	}
}

// SetDisks needs Options.OwnDisks.
func (r *Rig) SetDisks(condition disk.Condition, machines ...*Machine) {
	for _, m := range machines {
		m.badDisk.Store(condition != disk.Healthy && condition != disk.Slow)
		m.Disk.Set(condition)
	}
}

// CutPower stops the disks first, so that they have nothing from after the instant.
func (r *Rig) CutPower(tear *rand.Rand, machines ...*Machine) error {
	r.SetDisks(disk.Hung, machines...)
	r.Signal(syscall.SIGKILL, machines...)
	r.SetDisks(disk.Failing, machines...)
	r.Kill(machines...)
	defer r.SetDisks(disk.Healthy, machines...)
	return Each(machines, func(m *Machine) error { return m.Disk.LosePower(tear) })
}

// Others returns every machine but the given ones.
func (r *Rig) Others(except ...*Machine) []*Machine {
	return slices.DeleteFunc(slices.Clone(r.Machines), func(m *Machine) bool { return slices.Contains(except, m) })
}

// Leader waits until exactly one node leads, not counting those that are left out.
func (r *Rig) Leader(except ...*Machine) (*Machine, error) {
	var servers []*harness.Server
	for _, m := range except {
		servers = append(servers, m.Server)
	}
	leader, err := r.cluster.Leader(servers...)
	if err != nil {
		return nil, err
	}
	return r.Machines[slices.Index(r.cluster.Nodes, leader)], nil
}

// SetLinks sets what happens to all that goes from some nodes to others.
func (r *Rig) SetLinks(from, to []*Machine, c network.Condition) {
	for _, a := range from {
		for _, b := range to {
			r.Network.Set(a.Index, b.Index, c)
		}
	}
}

// SetAllLinks sets both directions between every two nodes.
func (r *Rig) SetAllLinks(c network.Condition) { r.SetLinks(r.Machines, r.Machines, c) }

// Part sets both directions between some nodes and the rest.
func (r *Rig) Part(c network.Condition, machines ...*Machine) {
	r.SetLinks(machines, r.Others(machines...), c)
	r.SetLinks(r.Others(machines...), machines, c)
}

// KeepLogs writes the nodes' logs and a journal of what was done to a new folder, and says where that is.
func (r *Rig) KeepLogs(journal string) string {
	directory, err := os.MkdirTemp("", "throttled-failure-")
	if err == nil {
		err = os.WriteFile(filepath.Join(directory, "journal.log"), []byte(journal), 0o600)
	}
	for _, m := range r.Machines {
		if err == nil && m.Process != nil {
			err = os.WriteFile(filepath.Join(directory, fmt.Sprintf("node%d.log", m.Index)), []byte(m.Log()), 0o600)
		}
	}
	if err != nil {
		return "the logs could not be kept: " + err.Error()
	}
	return "the logs are in " + directory
}
