package source

import "time"

// Task runs one call at a time that may never return, off the caller's goroutine.
type Task[T any] struct {
	result  chan T
	started time.Time
}

// Start runs work unless the last is still running or uncollected.
func (t *Task[T]) Start(work func() T) {
	if t.Running() {
		return
	}
	result := make(chan T, 1)
	t.result, t.started = result, time.Now()
	go func() { result <- work() }()
}

// Running reports whether there is work whose result has not been collected.
func (t *Task[T]) Running() bool { return t.result != nil }

// Started is when the latest work began.
func (t *Task[T]) Started() time.Time { return t.started }

// Collect returns the result if it is there by the deadline.
func (t *Task[T]) Collect(deadline time.Time) (value T, done bool) {
	if !t.Running() {
		return value, false
	}
	select {
	case value = <-t.result:
		t.result = nil
		return value, true
	default:
	}
	patience := time.Until(deadline)
	if patience <= 0 {
		return value, false
	}
	timer := time.NewTimer(patience)
	defer timer.Stop()
	select {
	case value = <-t.result:
		t.result = nil
		return value, true
	case <-timer.C:
		return value, false
	}
}

// Tier spaces out readings that need not be made on every poll.
type Tier struct{ last time.Time }

// Due reports whether the period has passed, or force is set, and if so starts it anew.
func (t *Tier) Due(now time.Time, period time.Duration, force bool) bool {
	// Ticks jitter, and one that comes a hair early should not cost a whole tick.
	if !force && now.Sub(t.last) < period-period/20 {
		return false
	}
	t.last = now
	return true
}

// IsZero reports whether the tier has never been due.
func (t *Tier) IsZero() bool { return t.last.IsZero() }
