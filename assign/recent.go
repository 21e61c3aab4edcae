package assign

import (
	"slices"
	"sync"
	"time"

	"gputop/assign/internal/store"
	"gputop/internal/same"
	"gputop/model"
)

// A claim can end without a change to the folder, so it is read this often regardless.
// It is a little under a second, to fall on the tick that reads the processes.
const claimsLast = 950 * time.Millisecond

// recent spares a live view the work of a tick on which nothing has changed.
type recent struct {
	sync.Mutex
	stamp    store.Stamp
	contents store.Contents
	err      error
	read     time.Time
	// reading is what assessed was made from.
	reading, assessed model.Snapshot
}

// Assess adds the claims and what they mean to a reading from Probe, without waiting for anything.
// A claim that ends by itself, as by expiry, may still show for a second.
func (a *Assigner) Assess(reading *model.Snapshot) *model.Snapshot {
	r := &a.recent
	r.Lock()
	defer r.Unlock()
	stamp := a.store.Stamp()
	reread := stamp != r.stamp || r.err != nil || reading.Time.Sub(r.read).Abs() >= claimsLast || r.read.IsZero()
	if reread {
		// A later change could leave a young stamp as it is.
		if r.stamp, r.read = stamp, reading.Time; stamp.Young() {
			r.read = time.Time{}
		}
		r.contents, r.err = a.store.Read()
	}
	if reread || !same.ButForTime(reading, &r.reading) {
		r.reading, r.assessed = *reading, *a.assess(reading, r.contents, r.err, 0)
	}
	s := r.assessed
	// A model.Watch adds findings.
	s.Time, s.Findings = reading.Time, slices.Clone(s.Findings)
	return &s
}
