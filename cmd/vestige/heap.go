package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"slices"
)

// limitGarbage allows about the same amount of garbage whatever the heap's size. By default Go lets it reach the size
// of what is in use, which slows a short history and doubles the memory of a long one. The user's own GOGC wins.
func limitGarbage() {
	if os.Getenv("GOGC") != "" {
		return
	}
	if slices.Contains(os.Args, "serve") {
		// A server's memory is reserved for as long as it runs.
		afterCollection(100)
	} else {
		afterCollection(400)
	}
}

func afterCollection(mostPercent uint64) {
	const allowance = 160 << 20
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(int(min(mostPercent, max(15, 100*allowance/(live[0].Value.Uint64()+1)))))
	// Nothing refers to this, so the next collection calls again.
	runtime.AddCleanup(new(*byte), afterCollection, mostPercent)
}
