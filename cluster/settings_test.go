package cluster

import (
	"slices"
	"testing"
)

func TestSettingsAreComparedWhereBothAreKnown(t *testing.T) {
	leader := settings{Release: "2", Durability: strict, MaxMemory: 1000}
	for own, want := range map[settings][]string{
		leader:               nil,
		{"2", strict, 900}:   nil,
		{"2", strict, 899}:   {settingMaxMemory},
		{"3", relaxed, 2000}: ComparedSettings,
		{Release: "1"}:       {settingRelease},
		{}:                   nil,
	} {
		if got := own.differences(leader); !slices.Equal(got, want) || !slices.Equal(leader.differences(own), want) {
			t.Errorf("%+v differs in %v, want %v", own, got, want)
		}
	}
}
