package peer

import (
	"slices"
	"testing"
)

func TestSettingsAreComparedWhereBothAreKnown(t *testing.T) {
	leader := Settings{Release: "2", Durability: Strict, MaxMemory: 1000}
	for own, want := range map[Settings][]string{
		leader:               nil,
		{"2", Strict, 900}:   nil,
		{"2", Strict, 899}:   {settingMaxMemory},
		{"3", Relaxed, 2000}: ComparedSettings,
		{Release: "1"}:       {settingRelease},
		{}:                   nil,
	} {
		if got := own.Differences(leader); !slices.Equal(got, want) || !slices.Equal(leader.Differences(own), want) {
			t.Errorf("%+v differs in %v, want %v", own, got, want)
		}
	}
}
