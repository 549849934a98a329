package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// limitGarbage collects more often as the heap grows. By default Go lets garbage reach the size
// of what is in use, which doubles the memory of a long history. The user's own GOGC wins.
func limitGarbage() {
	if os.Getenv("GOGC") == "" {
		afterCollection(struct{}{})
	}
}

func afterCollection(struct{}) {
	const allowance = 160 << 20
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(int(min(100, 15+100*allowance/(live[0].Value.Uint64()+1))))
	// Nothing refers to this, so the next collection calls again.
	runtime.AddCleanup(new(*byte), afterCollection, struct{}{})
}
