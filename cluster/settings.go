package cluster

// Setting names something that should be the same on all nodes.
type Setting string

// These are the settings that each node compares with the leader's.
const (
	SettingDurability Setting = "durability"
	SettingMaxMemory  Setting = "max_memory"
	SettingRelease    Setting = "release"
)

// ComparedSettings lists every Setting.
var ComparedSettings = []Setting{SettingDurability, SettingMaxMemory, SettingRelease}

// memoryTolerance is one part in how many that two memory caps may differ by.
// The default cap follows the host's memory, which varies between hosts of one size.
const memoryTolerance = 10

const (
	strict  = "strict"
	relaxed = "relaxed"
)

// settings is the part of a card that should match the leader's. Release 0.1.0 gives only its release.
type settings struct {
	Release    string `json:"release"`
	Durability string `json:"durability,omitempty"`
	MaxMemory  int64  `json:"max_memory,omitempty"`
}

// differences lists the settings that both nodes have given, and that differ.
func (s settings) differences(other settings) (differing []Setting) {
	if s.Durability != "" && other.Durability != "" && s.Durability != other.Durability {
		differing = append(differing, SettingDurability)
	}
	smaller, larger := min(s.MaxMemory, other.MaxMemory), max(s.MaxMemory, other.MaxMemory)
	if smaller > 0 && larger-smaller > larger/memoryTolerance {
		differing = append(differing, SettingMaxMemory)
	}
	if s.Release != "" && other.Release != "" && s.Release != other.Release {
		differing = append(differing, SettingRelease)
	}
	return differing
}
