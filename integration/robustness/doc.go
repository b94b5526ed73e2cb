// Robustness owns the proof that a cluster keeps its promises under faults. It
// runs real nodes, breaks them as a seed dictates, and judges what the clients saw.
//
//	go test ./integration/robustness             a quick run, and the overload tests
//	go run ./integration/robustness faults       a long run
//	go run ./integration/robustness breakages    shows that a broken server is caught
//	go run ./integration/robustness scenarios    slow or timed cases, one at a time
//	go run ./integration/robustness soak         shows that nothing leaks
//
// It needs Linux, and FUSE for the faults of the disk.
package main
