package integration

import (
	"fmt"
	"strings"
	"testing"

	"throttled/integration/harness"
)

func TestTransactionThatWouldWriteTooMuchIsRefusedAsAWhole(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Config{}).Client(t)
	var limits []string
	for hours := range 16 {
		limits = append(limits, fmt.Sprintf("sliding-log 10 %dh", hours+1))
	}
	c.Expect("CL.RULE SET * "+strings.Join(limits, " AND "), "OK")
	commands := [][]string{{"MULTI"}}
	for i := range 15_000 {
		commands = append(commands, strings.Fields(fmt.Sprintf("CL.TAKE a%[1]d AND b%[1]d AND c%[1]d AND d%[1]d", i)))
	}
	replies, err := c.Pipeline(append(commands, []string{"EXEC"})...)
	harness.Check(t, err)
	if exec := replies[len(replies)-1]; !exec.IsError("ERR") || !strings.Contains(exec.Text, "24 MiB") {
		t.Errorf("EXEC gives %.200s", exec)
	}
	c.Expect("DBSIZE", "0")
}
