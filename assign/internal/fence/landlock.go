package fence

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Means is how the job's first process is to fence itself.
type Means struct {
	// Ruleset is a Landlock ruleset, or nil with the reason in NoRuleset.
	Ruleset   *os.File
	NoRuleset error
	// Order lists the methods to try.
	Order []Method
}

// Prepare builds what can be built ahead of the job's first process.
func (p Plan) Prepare() Means {
	switch {
	case p.ROCm && p.Method == Landlock:
		return Means{NoRuleset: errors.New("ROCm does not start when Landlock hides a card; set fence_method to auto")}
	case p.ROCm:
		return Means{Order: []Method{removal}}
	case p.Method == Namespace:
		return Means{Order: []Method{Namespace}}
	}
	var means Means
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		means.NoRuleset = fmt.Errorf("this kernel has no Landlock (%w)", errno)
	} else if means.Ruleset, means.NoRuleset = buildRuleset(p.Hidden, int(version)); means.Ruleset != nil {
		means.Order = []Method{Landlock}
	}
	if p.Method == Landlock {
		return means
	}
	// Landlock's first version stops renames between folders. And no version
	// lets a job open new files in a folder above a hidden one, which matters
	// anywhere but in /dev.
	if version < 2 || slices.ContainsFunc(p.Hidden, func(path string) bool { return !strings.HasPrefix(path, "/dev/") }) {
		means.Order = append([]Method{Namespace}, means.Order...)
	} else {
		means.Order = append(means.Order, Namespace)
	}
	return means
}

// buildRuleset allows everything but the hidden files. Landlock has no rule
// that denies, so each folder above them has its other entries allowed one by one.
func buildRuleset(hidden []string, version int) (*os.File, error) {
	const fileAccess = unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_WRITE_FILE
	// The first version of landlock_ruleset_attr, which every kernel takes, is this one field.
	handled := uint64(fileAccess)
	if version >= 2 {
		handled |= unix.LANDLOCK_ACCESS_FS_REFER
	}
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&handled)), unsafe.Sizeof(handled), 0)
	if errno != 0 {
		return nil, fmt.Errorf("cannot make a Landlock ruleset: %w", errno)
	}
	ruleset := os.NewFile(fd, "landlock")
	above := map[string]bool{"/": true}
	for _, path := range hidden {
		for folder := filepath.Dir(path); !above[folder]; folder = filepath.Dir(folder) {
			above[folder] = true
		}
	}
	var failure error
	for folder := range above {
		entries, err := os.ReadDir(folder)
		failure = errors.Join(failure, err)
		for _, entry := range entries {
			path, access := filepath.Join(folder, entry.Name()), uint64(fileAccess)
			if entry.IsDir() {
				access = handled
			}
			if !above[path] && !slices.Contains(hidden, path) && entry.Type()&os.ModeSymlink == 0 {
				allow(ruleset, path, access)
			}
		}
	}
	if failure != nil {
		ruleset.Close()
		return nil, fmt.Errorf("cannot make a Landlock ruleset: %w", failure)
	}
	return ruleset, nil
}

// allow adds a rule. A path that cannot take one has gone, or is out of the job's reach anyway.
func allow(ruleset *os.File, path string, access uint64) {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer unix.Close(fd)
	rule := unix.LandlockPathBeneathAttr{Allowed_access: access, Parent_fd: int32(fd)}
	_, _, _ = unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, ruleset.Fd(), unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
}
