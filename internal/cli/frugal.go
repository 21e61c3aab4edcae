package cli

import (
	"os"
	"runtime"
)

// runFrugally suits the runtime to a command that watches for days and does little
// on each tick. Each processor that it may use costs memory and wake-ups.
func runFrugally() {
	const processors = 2
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(min(runtime.GOMAXPROCS(0), processors))
	}
}
