// Package failover owns the black-box tests of replication: real processes
// that are formed into clusters, killed, replaced, backed up and recovered.
// They use signals, so they run on Unix only.
package failover
