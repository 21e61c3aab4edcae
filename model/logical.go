package model

import (
	"errors"
	"slices"
	"strings"
)

// footprint is one process with all the devices it is on.
type footprint struct {
	rows []*Process
	// seen is the process's own numbering, valid when known is set.
	seen  Visibility
	known bool
}

func (s *Snapshot) footprints() []*footprint {
	byProcess := make(map[ProcessID]*footprint, len(s.Processes))
	var all []*footprint
	for i := range s.Processes {
		p := &s.Processes[i]
		if s.Device(p.Device) == nil {
			continue
		}
		f := byProcess[p.ID()]
		if f == nil {
			f = &footprint{}
			byProcess[p.ID()] = f
			all = append(all, f)
		}
		f.rows = append(f.rows, p)
	}
	return all
}

func (f *footprint) setLogicalIndices(s *Snapshot) {
	seen, err := s.seenBy(f.rows[0], f.rows)
	f.seen, f.known = seen, err == nil
	for _, p := range f.rows {
		p.LogicalIndex, p.LogicalIndexCertain, p.OutsideMask = Optional[int]{}, false, false
		if d := s.Device(p.Device); f.known && d.Vendor == s.Device(f.rows[0].Device).Vendor {
			p.LogicalIndex, p.LogicalIndexCertain = seen.IndexOf(d), seen.Certain
			p.OutsideMask = !p.LogicalIndex.known && seen.Certain
		}
	}
}

var (
	errNoEnvironment = errors.New("its environment is unreadable or wiped, and it is in no gputop job")
	errNoGrant       = errors.New("it runs in a container or Slurm job whose cards are not known")
	errMaskChanged   = errors.New("it computes on a device outside the mask it started with, so it has changed the mask itself")
	errMPS           = errors.New("it works through MPS, which numbers the cards by its daemon's mask")
)

// SeenBy works out what a process calls each device. The process need not be on
// any. The error says why that cannot be known.
func (s *Snapshot) SeenBy(p Process) (Visibility, error) {
	var rows []*Process
	for i := range s.Processes {
		if s.Processes[i].ID() == p.ID() && s.Device(s.Processes[i].Device) != nil {
			rows = append(rows, &s.Processes[i])
		}
	}
	alone := Snapshot{Claims: s.Claims, Processes: []Process{p}}
	alone.tieProcessesToJobs()
	return s.seenBy(&alone.Processes[0], rows)
}

func (s *Snapshot) seenBy(p *Process, rows []*Process) (Visibility, error) {
	vendor := s.MainVendor()
	if len(rows) > 0 {
		vendor = s.Device(rows[0].Device).Vendor
	}
	seen, err := s.startingView(p, vendor)
	if err != nil {
		return Visibility{}, err
	}
	for _, row := range rows {
		if row.Type == MPSClient && (p.Setting != nil && !hasUUIDPrefix(p.Setting.Mask.CUDA.Or(""))) {
			return Visibility{}, errMPS
		}
		if d := s.Device(row.Device); row.Computes() && d.Vendor == vendor && !seen.IndexOf(d).known {
			return Visibility{}, errMaskChanged
		}
	}
	return seen, nil
}

// startingView is the numbering that the process was started with.
func (s *Snapshot) startingView(p *Process, vendor Vendor) (Visibility, error) {
	if p.Setting == nil {
		job := s.Claim(p.Job)
		if job == nil {
			return Visibility{}, errNoEnvironment
		}
		return s.jobView(job), nil
	}
	cards, mask := s.Cards(vendor), p.Setting.Mask
	if !p.Enclosed || hasUUIDPrefix(mask.CUDA.Or("")) || vendor == AMD && hasUUIDPrefix(mask.ROCR.Or("")) {
		return s.visibleAmong(cards, mask, vendor), nil
	}
	granted, err := s.Resolve(strings.Join(p.Setting.Grant, ","), Visibility{})
	if err != nil {
		return Visibility{}, errNoGrant
	}
	// A grant of instances, or of a card that may have been granted in part, leaves only those.
	if instances := slices.DeleteFunc(slices.Clone(granted), func(d *Device) bool { return d.Kind != KindMIG }); len(instances) > 0 {
		usable := s.UsableTogether(instances)
		return Visibility{Devices: usable, Certain: len(granted) == 1}, nil
	}
	cards = slices.DeleteFunc(cards, func(d *Device) bool { return !slices.Contains(granted, d) })
	seen := s.visibleAmong(cards, mask, vendor)
	seen.Certain = seen.Certain && (!p.Setting.GrantGuessed || len(cards) == 1)
	return seen, nil
}

func (s *Snapshot) jobView(job *Claim) Visibility {
	var devices []*Device
	for _, key := range job.Devices {
		if d := s.DeviceByKey(key); d != nil {
			devices = append(devices, d)
		}
	}
	return Visibility{Devices: s.UsableTogether(devices), Certain: len(devices) == len(job.Devices)}
}
