package peer

// These are the settings that each node compares with the leader's.
const (
	settingDurability = "durability"
	settingMaxMemory  = "max_memory"
	settingRelease    = "release"
)

// ComparedSettings names the settings that should be the same on all nodes.
var ComparedSettings = []string{settingDurability, settingMaxMemory, settingRelease}

// memoryTolerance lets two memory caps differ by one part in this many.
// The default cap follows the host's memory, which varies between hosts of one size.
const memoryTolerance = 10

// These are the values of Settings.Durability.
const (
	Strict  = "strict"
	Relaxed = "relaxed"
)

// Settings is the part of a node's Info that should match the leader's. Release 0.1.0 gives only
// its release.
type Settings struct {
	Release    string `json:"release"`
	Durability string `json:"durability,omitempty"`
	MaxMemory  int64  `json:"max_memory,omitempty"`
}

// Differences lists the settings that both nodes have given, and that differ.
func (s Settings) Differences(other Settings) (differing []string) {
	if s.Durability != "" && other.Durability != "" && s.Durability != other.Durability {
		differing = append(differing, settingDurability)
	}
	smaller, larger := min(s.MaxMemory, other.MaxMemory), max(s.MaxMemory, other.MaxMemory)
	if smaller > 0 && larger-smaller > larger/memoryTolerance {
		differing = append(differing, settingMaxMemory)
	}
	if s.Release != "" && other.Release != "" && s.Release != other.Release {
		differing = append(differing, settingRelease)
	}
	return differing
}
