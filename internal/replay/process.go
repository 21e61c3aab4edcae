package replay

import (
	"fmt"
	"slices"
	"strings"

	"gputop/internal/text"
	"gputop/model"
)

// Renumber gives the snapshot's devices the logical indices that a process had
// for them, and returns its numbering. Empty names become the devices it was on.
//
// A recording has no masks, only what the process called those devices. So its
// numbering is known from cuda:0 up to the first device that it was not on.
func Renumber(s *model.Snapshot, pid int, names string) (seen model.Visibility, _ string, err error) {
	for i := range s.Devices {
		s.Devices[i].LogicalIndex, s.Devices[i].LogicalIndexCertain = model.Optional[int]{}, false
	}
	var used []string
	for i := range s.Processes {
		if p := &s.Processes[i]; p.PID == pid {
			d := s.Device(p.Device)
			d.LogicalIndex, d.LogicalIndexCertain = p.LogicalIndex, p.LogicalIndexCertain
			used = append(used, d.ID)
		}
	}
	if len(used) == 0 {
		return seen, "", fmt.Errorf("pid %d was on no device at %s", pid, text.Moment(s.Time))
	}
	if names == "" {
		return seen, strings.Join(used, ","), nil
	}
	seen = s.SeenByCaller()
	for i, d := range seen.Devices {
		if d.LogicalIndex != model.Known(i) {
			seen.Devices = seen.Devices[:i]
			break
		}
	}
	logical := func(name string) bool { return strings.HasPrefix(strings.ToLower(name), "cuda:") }
	if _, err := s.Resolve(names, seen); err != nil && slices.ContainsFunc(model.SplitNames(names), logical) {
		return seen, "", fmt.Errorf("the recording does not tell what pid %d meant by %s; leave the names out to see what it does tell", pid, names)
	}
	return seen, names, nil
}
