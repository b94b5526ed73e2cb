// Package quorum defines a majority, for the parts of a node that count votes outside Raft.
package quorum

// Size returns how many of a number of voters make a majority.
func Size(voters int) int { return voters/2 + 1 }
