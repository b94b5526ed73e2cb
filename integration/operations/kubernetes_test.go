package operations

import (
	"regexp"
	"strings"
	"testing"
)

// By default the scheduler counts a tainted host as an empty place to spread to.
// A hard constraint then leaves the third pod unplaced on two workers and a control plane.
func TestHardSpreadConstraintsPassOverTaintedHosts(t *testing.T) {
	t.Parallel()
	manifest := regexp.MustCompile(`(?m)#.*$`).ReplaceAllString(read(t, inCheckout("deploy/kubernetes.yaml")), "")
	constraints := strings.Split(manifest, "- topologyKey:")[1:]
	if len(constraints) == 0 {
		t.Fatal("the pods are not spread over hosts")
	}
	for _, constraint := range constraints {
		if !strings.Contains(constraint, "whenUnsatisfiable: ScheduleAnyway") {
			contains(t, constraint, "nodeTaintsPolicy: Honor")
		}
	}
}
