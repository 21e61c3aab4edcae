package e2e_test

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// hostsUsage reads a process's own CPU time and peak resident memory.
func hostsUsage(b *testing.B, pid int) (cpu time.Duration, mebibytes float64) {
	stat := readFile(b, fmt.Sprintf("/proc/%d/stat", pid))
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	const tick = 10 * time.Millisecond
	_, peak, _ := strings.Cut(readFile(b, fmt.Sprintf("/proc/%d/status", pid)), "VmHWM:")
	return time.Duration(firstNumber(b, fields[11])+firstNumber(b, fields[12])) * tick, float64(firstNumber(b, peak)) / 1024
}

// Each host sends the demo server's snapshot, of 11 devices and 10 processes, once a second. An iteration is a second.
func BenchmarkHosts100(b *testing.B) {
	for _, keys := range []string{"overview", "one host open"} {
		b.Run(keys, func(b *testing.B) {
			lab := hostsNewLab(b)
			snapshot := writeFile(b, lab.Home()+"/snapshot", succeeds(b, lab.Shell("gputop --demo list --watch --json --details | head -1"))+"\n")
			lab.program("ssh", "while cat "+snapshot+"; do sleep 1; done")
			term := lab.Terminal(160, 50, "--hosts", "node[001-100]")
			term.WaitFor("gputop  100 hosts")
			if keys != "overview" {
				term.Type("\r")
				term.WaitFor("UUID")
			}
			before, _ := hostsUsage(b, term.PID())
			for b.Loop() {
				time.Sleep(time.Second)
			}
			after, memory := hostsUsage(b, term.PID())
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(100*float64(after-before)/float64(b.Elapsed()), "%core")
			b.ReportMetric(memory, "peak-MiB")
		})
	}
}
