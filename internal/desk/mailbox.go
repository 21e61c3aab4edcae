package desk

// Publish puts a frame in a channel of one, in place of any that was not taken. Only one goroutine may publish there.
func Publish(frames chan Frame, frame Frame) {
	select {
	case <-frames:
	default:
	}
	frames <- frame
}

// Nudge wakes whoever waits on a channel of one, without waiting for them.
func Nudge(waiter chan<- struct{}) {
	select {
	case waiter <- struct{}{}:
	default:
	}
}
