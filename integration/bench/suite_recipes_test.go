//go:build linux

package main

import (
	"maps"
	"strings"
	"testing"

	"throttled/integration/harness"
)

func TestRecipeRowsFollowTheManual(t *testing.T) {
	recipes, err := readRecipes()
	harness.Check(t, err)
	rows, err := recipeComparisons(recipes)
	harness.Check(t, err)
	for _, c := range rows {
		if c.ours.rules == "" {
			t.Errorf("the row %q sets no rules", c.name)
		}
	}

	const site = "Site, route and user in one call"
	for _, drift := range []struct {
		name, heading string
		recipe        recipe
		want          string
	}{
		{"a new recipe", "Another", recipe{}, "no row measures"},
		{"a changed call", site, recipe{rules: recipes[site].rules, commands: []string{"CL.TAKE site"}}, "does not send"},
		{"a changed count", site, recipe{rules: "site sliding-window 7 1h", commands: recipes[site].commands}, "is not in"},
	} {
		changed := maps.Clone(recipes)
		changed[drift.heading] = drift.recipe
		if _, err := recipeComparisons(changed); err == nil || !strings.Contains(err.Error(), drift.want) {
			t.Errorf("after %s, got %v, want an error with %q", drift.name, err, drift.want)
		}
	}
}
