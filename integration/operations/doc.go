// Package operations tests what operators rely on, against the real binary:
// the HTTP port, the dashboard, TLS, files that reload, and what is in deploy/.
package operations
