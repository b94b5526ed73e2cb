// Bench times throttled beside Redis 8.8's own limiter, INCREX, and prints
// Markdown tables. It starts a fresh server for every measurement, on loopback,
// and needs Linux 5.11, two cores and taskset.
//
//	go run ./integration/bench [flags] [suite...]
//
// Unless a row says otherwise, 50 connections call on 17-byte keys drawn from a
// million that are loaded beforehand, "piped" is 64 calls deep, and every call
// must be granted. In memory the server and the load each have a core; servers
// that keep data share both cores with the load. Data goes under TMPDIR, so
// that must be on the disk that is to be measured.
package main
