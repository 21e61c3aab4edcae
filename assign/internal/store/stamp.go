package store

import (
	"time"

	"golang.org/x/sys/unix"
)

// Stamp changes whenever a claim is written or removed. It is zero for a folder that cannot be found.
type Stamp struct {
	inode   uint64
	changed unix.Timespec
}

// Stamp costs one system call.
func (s Store) Stamp() Stamp {
	var info unix.Stat_t
	if unix.Stat(string(s), &info) != nil {
		return Stamp{}
	}
	return Stamp{info.Ino, info.Ctim}
}

// Young reports whether the kernel's coarse clock may not have moved since the last change.
func (s Stamp) Young() bool {
	return time.Since(time.Unix(s.changed.Unix())).Abs() < 20*time.Millisecond
}
