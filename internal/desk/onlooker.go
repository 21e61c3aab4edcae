package desk

import (
	"errors"
	"os/exec"
	"syscall"
	"time"

	"gputop/model"
)

// Onlooker is a Desk that refuses everything, with this reason.
type Onlooker string

func (o Onlooker) refusal() error { return errors.New(string(o)) }

// ReadOnly is the reason.
func (o Onlooker) ReadOnly() string { return string(o) }

// Best is nil, so the cursor starts at the top.
func (Onlooker) Best(*model.Snapshot) *model.Device { return nil }

// Formats names one, so that Export is asked and can refuse.
func (Onlooker) Formats() []string { return []string{"sh"} }

// Export refuses.
func (o Onlooker) Export(*model.Snapshot, []string, string) (string, error) { return "", o.refusal() }

// Environment is empty.
func (Onlooker) Environment(*model.Snapshot, []string, bool) []string { return nil }

// Reserve refuses.
func (o Onlooker) Reserve([]string, time.Duration, string) (Outcome, error) {
	return Outcome{}, o.refusal()
}

// Release refuses.
func (o Onlooker) Release([]string) (Outcome, error) { return Outcome{}, o.refusal() }

// Launch refuses.
func (o Onlooker) Launch(Launch) (Outcome, error) { return Outcome{}, o.refusal() }

// LaunchHistory is empty.
func (Onlooker) LaunchHistory() []string { return nil }

// Shell refuses.
func (o Onlooker) Shell([]string) (*exec.Cmd, error) { return nil, o.refusal() }

// Jobs refuses.
func (o Onlooker) Jobs() ([]model.JobRecord, error) { return nil, o.refusal() }

// LogTail refuses.
func (o Onlooker) LogTail(string, int) (string, error) { return "", o.refusal() }

// Cancel refuses.
func (o Onlooker) Cancel(string) (Outcome, error) { return Outcome{}, o.refusal() }

// Inspect refuses.
func (o Onlooker) Inspect(model.ProcessID) (ProcessDetails, error) {
	return ProcessDetails{}, o.refusal()
}

// Signal refuses.
func (o Onlooker) Signal(model.ProcessID, syscall.Signal) error { return o.refusal() }
