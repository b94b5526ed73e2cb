package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"

	"github.com/hashicorp/raft"

	"throttled/cluster/internal/clock"
	"throttled/cluster/internal/logging"
	"throttled/cluster/internal/peer"
	"throttled/cluster/internal/replica"
	"throttled/engine"
	"throttled/internal/fault"
	"throttled/persistence"
)

// Restore fills an empty data directory from a backup.
func Restore(path string, backup io.Reader, logger *slog.Logger) (engine.Stats, error) {
	return refound(path, false, logger, func(d *persistence.Directory, machine *replica.StateMachine) error {
		if d.Identity.Cluster != "" && (!d.Identity.Unfinished || d.Identity.Recovering) {
			return fmt.Errorf("data directory %s holds a node already, and is never overwritten: move it away first", path)
		}
		return machine.Restore(io.NopCloser(backup))
	})
}

// Recover makes a member whose cluster has lost its majority the only member
// of a new one. It takes every entry that the member has as committed: that
// may waste quota, where leaving one out could hand it out twice.
func Recover(path string, logger *slog.Logger) (engine.Stats, error) {
	if entries, _ := os.ReadDir(path); len(entries) == 0 {
		return engine.Stats{}, fmt.Errorf("data directory %s is missing or empty", path)
	}
	return refound(path, true, logger, func(d *persistence.Directory, machine *replica.StateMachine) error {
		latest, err := d.Snapshots.Latest()
		if err == nil && latest.Index != 0 {
			var content io.ReadCloser
			_, content, err = d.Snapshots.Open(latest.ID)
			if err == nil {
				err = errors.Join(machine.Restore(content), content.Close())
			}
		}
		last, lastErr := d.Store.LastIndex()
		err = errors.Join(err, lastErr)
		if err == nil && max(last, latest.Index) == 0 {
			return fmt.Errorf("data directory %s has no state to recover", path)
		}
		for index := latest.Index + 1; index <= last && err == nil; index++ {
			var log raft.Log
			err = d.Store.GetLog(index, &log)
			if err == nil && log.Type == raft.LogCommand {
				machine.Apply(&log)
			}
		}
		return err
	})
}

// refound loads a state, and stores it as the first snapshot of a cluster with
// a new id, which no member of the old one will talk to.
func refound(path string, recovering bool, logger *slog.Logger, load func(*persistence.Directory, *replica.StateMachine) error) (stats engine.Stats, err error) {
	d, err := persistence.Open(path, logging.NewWarnings(logger).ForRaft())
	if err != nil {
		return stats, err
	}
	defer d.Close()
	var broken error
	e := engine.New(engine.Options{})
	machine := replica.NewStateMachine(e, new(clock.Clock), nil, func(err error) { broken = err })
	defer e.Close()
	e.Clear()
	if err := load(d, machine); err != nil || broken != nil {
		return stats, cmp.Or(err, broken)
	}
	identity := persistence.Identity{Node: d.Identity.Node, Cluster: persistence.NewID(), Unfinished: true, Recovering: recovering}
	if err := d.SaveIdentity(identity); err != nil {
		return stats, err
	}
	fault.Point("refound.begun")
	if err := errors.Join(d.MarkFormat(machine.Position().Format), storeAsFirstSnapshot(d, machine)); err != nil {
		return stats, err
	}
	identity.Unfinished, identity.Recovering = false, false
	return e.Stats(), d.SaveIdentity(identity)
}

func storeAsFirstSnapshot(d *persistence.Directory, machine *replica.StateMachine) error {
	term, err := d.Store.RaiseTerm()
	last, lastErr := d.Store.LastIndex()
	if err := errors.Join(err, lastErr); err != nil {
		return err
	}
	at := machine.Refound(last)
	id := d.Identity.Node
	alone := raft.Configuration{Servers: []raft.Server{{ID: raft.ServerID(id), Address: peer.Address(id, loneAddress)}}}
	_, encoder := raft.NewInmemTransport("") // The store needs a transport only to encode addresses.
	sink, err := d.Snapshots.Create(raft.SnapshotVersionMax, at.Index, term, alone, at.Index, encoder)
	if err != nil {
		return err
	}
	state, _ := machine.Snapshot()
	if err := state.Persist(sink); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}
