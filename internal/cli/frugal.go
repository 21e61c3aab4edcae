package cli

import (
	"os"
	"runtime"
	"runtime/debug"
)

// runFrugally suits the runtime to a command that watches for days and does little
// on each tick. Each processor that it may use costs memory and wake-ups, and by
// default the heap grows to 4 MiB, of which a fifth is live.
func runFrugally() {
	const processors, heapGrowthPercent = 2, 70
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(min(runtime.GOMAXPROCS(0), processors))
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(heapGrowthPercent)
	}
}
