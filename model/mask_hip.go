package model

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// visibleToHIP applies ROCm's two stacked masks: ROCR_VISIBLE_DEVICES picks
// among the runtime's cards, then HIP's own mask picks among those left.
func visibleToHIP(cards []*Device, mask Mask) Visibility {
	seen := Visibility{Certain: true}
	for _, card := range cards {
		if card.RuntimeIndex.known {
			seen.Devices = append(seen.Devices, card)
		}
	}
	slices.SortFunc(seen.Devices, func(a, b *Device) int { return cmp.Compare(a.RuntimeIndex.value, b.RuntimeIndex.value) })

	if value, set := mask.ROCR.Get(); set {
		seen.filterROCm(ROCRVisibleDevices, value)
	}
	switch {
	case mask.HIP.Or("") != "":
		seen.filterROCm(HIPVisibleDevices, mask.HIP.value)
	case mask.CUDA.Or("") != "":
		seen.filterROCm(CUDAVisibleDevices, mask.CUDA.value)
	}
	return seen
}

func (v *Visibility) filterROCm(variable, value string) {
	among := v.Devices
	v.Devices = nil
	if value == "" || value == "-1" {
		return
	}
	for entry := range strings.SplitSeq(strings.TrimSuffix(value, ","), ",") {
		card := findROCmEntry(among, strings.TrimSpace(entry))
		isRepeat := slices.Contains(v.Devices, card)
		switch {
		case card == nil:
			v.Surprise = cmp.Or(v.Surprise, variable+" stops at "+quoted(entry)+", which names none of the "+
				strconv.Itoa(len(among))+" cards it counts among")
			return
		case isRepeat && variable == ROCRVisibleDevices:
			v.Surprise = cmp.Or(v.Surprise, variable+" stops where it repeats "+card.Label())
			return
		case !isRepeat:
			v.Devices = append(v.Devices, card)
		}
	}
}

func findROCmEntry(among []*Device, entry string) *Device {
	if index, err := strconv.Atoi(entry); err == nil {
		if index < 0 || index >= len(among) {
			return nil
		}
		return among[index]
	}
	var found *Device
	for _, card := range among {
		if len(entry) > len("GPU-") && hasPrefixFold(card.UUID, entry) {
			if found != nil {
				return nil
			}
			found = card
		}
	}
	return found
}
