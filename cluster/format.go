package cluster

import (
	"slices"

	"throttled/cluster/internal/logging"
	"throttled/cluster/internal/peer"
	"throttled/cluster/internal/replica"
	"throttled/engine/format"
	"throttled/persistence"
)

// formatKeeper raises the cluster's data format when every member can read a later one.
//
// The cluster's format is the version in the header of the last entry that
// opened an epoch. It is therefore the same on every node at each point of the
// log, and never changes within an epoch. To raise it, a leader opens a new epoch.
type formatKeeper struct {
	group     *group
	machine   *replica.StateMachine
	directory *persistence.Directory
	warnings  *logging.Warnings
	// probe is group.probe.
	probe func() []peer.Info
}

// common returns the newest format that every member is known to read. A member that does not
// answer may be running any release. The answers to a probe count too, since they may come from
// seeds that have not joined yet.
func (k *formatKeeper) common(probed []peer.Info) format.Version {
	version := format.Newest
	for _, c := range probed {
		if c.ID != "" {
			version = min(version, c.Format)
		}
	}
	for _, member := range k.group.members() {
		if health := k.group.health(member); health.Fresh() {
			version = min(version, health.Format)
		} else if !slices.ContainsFunc(probed, func(c peer.Info) bool { return c.ID == string(member.ID) }) {
			version = format.V1
		}
	}
	return max(version, k.machine.Position().Format)
}

// forNewEpoch returns the format for an epoch that is about to open. A new cluster probes its
// seeds, so that it has the newest format from its first call.
func (k *formatKeeper) forNewEpoch() format.Version {
	if at := k.machine.Position(); !at.Formed && at.Format < format.Newest {
		return k.common(k.probe())
	}
	return k.common(nil)
}

// keep marks the data directory with the cluster's format. On the leader it ends
// the epoch if the next can have a later format. Calls are held meanwhile.
func (k *formatKeeper) keep() {
	if err := k.directory.MarkFormat(k.machine.Position().Format); err != nil {
		k.warnings.Warn("cannot record the format in the data directory", "error", err)
	}
	e := k.machine.Serving()
	if e != nil && e.Format() < format.Newest && k.common(nil) > e.Format() && k.common(k.probe()) > e.Format() {
		e.Drain()
	}
}
