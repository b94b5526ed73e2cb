// Package format numbers the versions of what nodes store and send each other.
//
// All members of a cluster have the same version, which is the newest that all of
// them know. It also fixes how a rule's text is read, since each node parses that for itself.
//
// Whatever is new in what nodes store or send, such as an algorithm, an option or an
// operation, belongs to a version that has not been released yet. It must be refused, as with
// [NeedsV2], while the cluster has an earlier one. docs/formats.md says how to add a version.
package format

import "fmt"

// Version is a data format. Its values are stored.
type Version uint8

// The versions.
const (
	// V1 is the format of release 0.1.0, which the tests also call release 1.
	V1 Version = 1
	V2 Version = 2

	Newest = V2
)

// NeedsV2 returns the error for a feature that a cluster cannot use while its format is V1.
func NeedsV2(feature string) error {
	return fmt.Errorf("%s needs data format 2, which the cluster gets once every member has been upgraded: CL.NODE LIST shows their releases", feature)
}
