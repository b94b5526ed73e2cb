// Package zone owns the time zones that calendar windows follow.
//
// Every node must lay a window in the same place, so the zones come from a copy
// of the IANA Time Zone Database (public domain) that is built in. Package time
// would prefer the host's files, which differ from host to host.
package zone

//go:generate cp $GOROOT/lib/time/zoneinfo.zip .

import (
	"archive/zip"
	_ "embed"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"time"
)

//go:embed zoneinfo.zip
var archive string

var database = sync.OnceValue(func() fs.FS {
	files, err := zip.NewReader(strings.NewReader(archive), int64(len(archive)))
	if err != nil {
		panic(err)
	}
	return files
})

// offsetLayout is how a zone that is only an offset from UTC is named.
const offsetLayout = "-07:00"

// known has one Location for each name, so that limits with the same zone compare equal.
var known = struct {
	sync.RWMutex
	byName map[string]*time.Location
	// foreign are the names in byName that are not built in.
	foreign []string
}{byName: map[string]*time.Location{"UTC": time.UTC}}

func lookUp(name []byte) (zone *time.Location, foreign bool) {
	known.RLock()
	defer known.RUnlock()
	return known.byName[string(name)], len(known.foreign) > 0 && slices.Contains(known.foreign, string(name))
}

func remember(name string, zone *time.Location, foreign bool) *time.Location {
	known.Lock()
	defer known.Unlock()
	if known.byName[name] == nil {
		known.byName[name] = zone
		if foreign {
			known.foreign = append(known.foreign, name)
		}
	}
	return known.byName[name]
}

// Named returns the built-in zone of that name, or nil.
func Named(name []byte) *time.Location {
	zone, foreign := lookUp(name)
	if foreign || IsOffset(zone) {
		return nil
	}
	if zone != nil {
		return zone
	}
	data, err := fs.ReadFile(database(), string(name))
	if err != nil {
		return nil
	}
	zone, err = time.LoadLocationFromTZData(string(name), data)
	if err != nil {
		return nil
	}
	return remember(string(name), zone, false)
}

// OffsetOf returns the zone that is always as far from UTC as t is.
func OffsetOf(t time.Time) *time.Location {
	_, seconds := t.Zone()
	if seconds == 0 {
		return time.UTC
	}
	name := t.AppendFormat(make([]byte, 0, len(offsetLayout)), offsetLayout)
	if zone, _ := lookUp(name); zone != nil {
		return zone
	}
	return remember(string(name), time.FixedZone(string(name), seconds), false)
}

// IsOffset reports whether a zone came from OffsetOf, and is not UTC.
func IsOffset(zone *time.Location) bool {
	return zone != nil && strings.IndexAny(zone.String(), "+-") == 0
}

// Accepted returns a zone that another node or release has accepted, and so
// cannot be refused. One that is not built in comes from this host's files, or
// else keeps UTC's time. Either way Foreign then lists it.
func Accepted(name []byte) *time.Location {
	if zone, _ := lookUp(name); zone != nil {
		return zone
	}
	if zone := Named(name); zone != nil {
		return zone
	}
	if t, err := time.Parse(offsetLayout, string(name)); err == nil {
		return OffsetOf(t)
	}
	zone, err := time.LoadLocation(string(name))
	if err != nil {
		zone = time.FixedZone(string(name), 0)
	}
	return remember(string(name), zone, true)
}

// Foreign lists the zones that have been accepted although they are not built in.
func Foreign() []string {
	known.RLock()
	defer known.RUnlock()
	return slices.Clone(known.foreign)
}
