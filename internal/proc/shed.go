package proc

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// ShedStartUp unmaps the pages of the program's own code that start-up has
// touched, for a command that will run long. Most belong to libraries that only
// other commands use; the rest come back from the page cache when needed.
func ShedStartUp() {
	program := Host.Link(os.Getpid(), "exe")
	maps, _ := ReadFile("/proc/self/smaps")
	var start, end uintptr
	own := false
	for line := range strings.Lines(string(maps)) {
		if addresses, rest, _ := strings.Cut(line, " "); !strings.HasSuffix(addresses, ":") {
			_, err := fmt.Sscanf(addresses, "%x-%x", &start, &end)
			own = err == nil && strings.HasPrefix(rest, "r-") && strings.HasSuffix(rest, " "+program+"\n")
		} else if own && addresses == "Anonymous:" && strings.TrimSpace(rest) == "0 kB" {
			// A part that was ever written to, as by the loader or a debugger, would lose that.
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, start, end-start, unix.MADV_DONTNEED)
		}
	}
}
