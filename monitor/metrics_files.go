package monitor

import (
	"github.com/prometheus/client_golang/prometheus"

	"throttled/cluster"
)

// collectFiles adds the metrics that say whether the rules file and the other files that reload are in force.
func (s *Server) collectFiles(out samples) {
	present := s.options.RuleFile().State
	for _, state := range []cluster.RuleFileState{cluster.RuleFileOK, cluster.RuleFileDiffers, cluster.RuleFileInvalid} {
		out.gauge("rules_file", "1 for the state of this node's rules file: ok if it is the one in force.",
			oneIf(state == present), prometheus.Labels{"state": string(state)})
	}
	for flag, unusable := range s.options.UnusableFiles() {
		out.gauge("file_unusable", "1 while the file that a flag names cannot be used, so that its old content is in force.",
			oneIf(unusable), prometheus.Labels{"flag": flag})
	}
}
