package nvidia

import (
	"slices"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"gputop/model"
)

const (
	choresPeriod = 500 * time.Millisecond
	xidsKept     = 64
)

// choresResult is what was learnt from the calls that concern no one card.
type choresResult struct {
	count  model.Optional[int]
	events []nvml.EventData
}

func doChores(events *eventSet) choresResult {
	var result choresResult
	if count, code := countCards(); code == nvml.SUCCESS {
		result.count = model.Known(count)
	}
	result.events = events.drain(xidsKept)
	return result
}

func (s *Source) noteChores(result choresResult) {
	// A card that the driver stops counting keeps its row, as lost. The cards
	// notice for themselves when their numbers move.
	s.driver.count = max(s.driver.count, result.count.Or(0))
	for _, event := range result.events {
		for _, slot := range s.slots {
			if slot.latest.handle != nil && rawHandle(slot.latest.handle) == rawHandle(event.Device) {
				xid := model.Xid{Time: time.Now(), Device: slot.latest.devices[0].ID, Code: int(event.EventData)}
				s.xids = append(slices.Clone(s.xids[max(len(s.xids)-xidsKept+1, 0):]), xid)
			}
		}
	}
}
