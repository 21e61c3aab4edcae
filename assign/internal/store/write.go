package store

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"gputop/model"
)

// systemd-tmpfiles ages out even locked files, but spares those with the sticky bit.
const claimMode = unix.S_ISVTX | 0o644

// Put writes a reservation, or replaces the one with its ID.
func (tx *Tx) Put(claim model.Claim) error {
	file, err := tx.write(claim)
	if err != nil {
		return err
	}
	return file.Close()
}

// Remove deletes a claim.
func (tx *Tx) Remove(claim model.Claim) error {
	name := claim.ID + claimSuffix
	if claim.Ended {
		name = claim.ID + endedSuffix
	}
	if err := unix.Unlinkat(int(tx.folder.Fd()), name, 0); err != nil && !errors.Is(err, unix.ENOENT) {
		return tx.store.unusable(err)
	}
	return nil
}

// write makes the claim's file appear whole, and already locked if its life hangs on a lock.
func (tx *Tx) write(claim model.Claim) (*os.File, error) {
	data, err := encode(claim)
	if err != nil {
		return nil, err
	}
	// Nobody can guess the draft's name to take it first, or open it to lock it first.
	folder, draft := int(tx.folder.Fd()), NewID()+draftSuffix
	fd, err := unix.Openat(folder, draft, unix.O_RDWR|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return nil, tx.store.unusable(err)
	}
	file := os.NewFile(uintptr(fd), draft)
	if err = fill(file, claim, data); err == nil {
		err = unix.Renameat(folder, draft, folder, claim.ID+claimSuffix)
	}
	if err != nil {
		file.Close()
		_ = unix.Unlinkat(folder, draft, 0) // The first error is the one to report.
		return nil, tx.store.unusable(err)
	}
	return file, nil
}

func fill(file *os.File, claim model.Claim, data []byte) error {
	if _, err := file.Write(data); err != nil {
		return err
	}
	if claim.UID != os.Geteuid() {
		// Root is taking devices out of someone else's reservation.
		if err := file.Chown(claim.UID, -1); err != nil {
			return err
		}
	}
	if expires, known := claim.Expires.Get(); known {
		// A time in the future keeps cleaners that go by age away until the claim is over.
		when := unix.NsecToTimeval(expires.UnixNano())
		_ = unix.Futimes(int(file.Fd()), []unix.Timeval{when, when})
	} else if err := unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}); err != nil {
		return err
	}
	return unix.Fchmod(int(file.Fd()), claimMode)
}

// Hold is a job's or a waiter's claim, which lives while some process has its file open.
type Hold struct {
	Store Store
	Claim model.Claim
	// File carries the lock. Handing it to another process hands over the claim.
	File *os.File
	// replaced stays locked for a reader that opened it just before it was replaced.
	replaced *os.File
}

// Hold writes a job's or a waiter's claim, in place of the held one if that is not nil.
func (tx *Tx) Hold(claim model.Claim, held *Hold) (*Hold, error) {
	file, err := tx.write(claim)
	if err != nil {
		return nil, err
	}
	if held == nil {
		held = &Hold{Store: tx.store}
	}
	held.replaced.Close()
	held.Claim, held.File, held.replaced = claim, file, held.File
	return held, nil
}

// SetProcesses records the processes that stand in for the lock.
func (h *Hold) SetProcesses(ctx context.Context, processes []model.ProcessID) error {
	claim := h.Claim
	claim.Processes = processes
	return h.Store.Update(ctx, func(tx *Tx) error {
		_, err := tx.Hold(claim, h)
		return err
	})
}

// Touch shows that the holder is awake.
func (h *Hold) Touch() { _ = unix.Futimes(int(h.File.Fd()), nil) }

// Missing reports whether someone has deleted the claim's file, or the folder.
func (h *Hold) Missing() bool {
	_, err := os.Lstat(h.path(claimSuffix))
	return errors.Is(err, os.ErrNotExist)
}

// Close lets go of the claim in this process, leaving it to any other that has its file.
func (h *Hold) Close() {
	h.File.Close()
	h.replaced.Close()
}

// Drop gives the claim up. Giving up is always safe, so it takes no lock.
func (h *Hold) Drop() {
	_ = os.Remove(h.path(claimSuffix)) // Without its lock, a file that stays holds nothing.
	h.Close()
}

// End gives up a job's claim, leaving a note that lets its devices clear.
func (h *Hold) End() {
	h.Touch()
	_ = os.Rename(h.path(claimSuffix), h.path(endedSuffix)) // Drop covers a failure.
	h.Drop()
}

func (h *Hold) path(suffix string) string { return filepath.Join(string(h.Store), h.Claim.ID+suffix) }
