package engine_test

import (
	"encoding/binary"
	"math/rand/v2"
	"testing"
	"time"

	"throttled/engine"
	"throttled/engine/call"
	"throttled/engine/limit"
)

// BenchmarkCores shows how the engine alone scales: run it with -cpu 1,2,4.
func BenchmarkCores(b *testing.B) {
	const keys, depth = 1_000_000, 64
	e := engine.New(engine.Options{})
	defer e.Close()
	var limit limit.Limit
	if err := limit.SetThrottle(999, 1000, 86400); err != nil {
		b.Fatal(err)
	}
	run := func(batch *call.Batch, names *[depth][17]byte, next func() uint64) {
		batch.Reset()
		for i := range names {
			binary.BigEndian.PutUint64(names[i][:], next())
			clause := batch.AddClause(batch.Add(call.OpTake), names[i][:])
			clause.Limit, clause.Cost = &limit, 1
		}
		e.Run(batch, time.Now().UnixNano())
	}
	for filled := uint64(0); filled < keys; {
		run(new(call.Batch), new([depth][17]byte), func() uint64 { filled++; return filled - 1 })
	}
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		batch, names := new(call.Batch), new([depth][17]byte)
		for pb.Next() {
			run(batch, names, func() uint64 { return rand.Uint64N(keys) })
		}
	})
	b.ReportMetric(float64(b.N)*depth/b.Elapsed().Seconds(), "calls/s")
}
