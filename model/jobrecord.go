package model

import "time"

// JobState is where a job is in its life.
type JobState string

// The states of a job.
const (
	JobWaiting   JobState = "waiting"
	JobRunning   JobState = "running"
	JobSucceeded JobState = "succeeded"
	JobFailed    JobState = "failed"
	JobCancelled JobState = "cancelled"
	// JobLost is a job that ended with nobody left to record how.
	JobLost JobState = "lost"
)

// JobRecord is what is kept about a job, for its owner alone.
type JobRecord struct {
	Version   int      `json:"version"`
	ID        string   `json:"id"`
	State     JobState `json:"state"`
	Host      string   `json:"host"`
	Command   []string `json:"command"`
	Directory string   `json:"directory"`
	// Log is the file with the job's output, unless that went to a terminal.
	Log       string              `json:"log,omitempty"`
	Fenced    bool                `json:"fenced,omitempty"`
	Submitted time.Time           `json:"submitted"`
	Started   Optional[time.Time] `json:"started"`
	Ended     Optional[time.Time] `json:"ended"`
	// ExitStatus is as a shell reports it: 128 plus the number of a fatal signal.
	ExitStatus Optional[int] `json:"exit_status"`
	// Failure says why a job never started, or why Slurm ended it.
	Failure string      `json:"failure,omitempty"`
	Devices []JobDevice `json:"devices"`
	// SlurmTask is Slurm's ID, like "812_3", for a line of a sweep that Slurm runs.
	SlurmTask string `json:"slurm_task,omitempty"`
}

// JobDevice ties one of a job's cuda:N to the device's other names at the time.
type JobDevice struct {
	LogicalIndex Optional[int]        `json:"logical_index"`
	ID           string               `json:"id"`
	Index        Optional[int]        `json:"index"`
	UUID         Optional[string]     `json:"uuid"`
	PCI          Optional[PCIAddress] `json:"pci_bus_id"`
	Name         string               `json:"name"`
}

// Active reports whether the job is waiting or running.
func (r *JobRecord) Active() bool { return r.State == JobWaiting || r.State == JobRunning }
