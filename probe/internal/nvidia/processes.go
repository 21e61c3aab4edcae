package nvidia

import (
	"encoding/binary"
	"math"
	"slices"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"gputop/model"
)

const (
	// Record sizes of the process lists. Some 535-series drivers write wide ones.
	v1Record, plainRecord, wideRecord = 16, 24, 32

	noInstance   = math.MaxUint32
	largestPID   = 1 << 22
	mostRecords  = 1 << 16
	sizeAttempts = 4
)

// listKind is one of the driver's three process lists.
type listKind int

const (
	computeList listKind = iota
	graphicsList
	mpsList
)

var listFunctions = [...]string{
	computeList:  "nvmlDeviceGetComputeRunningProcesses",
	graphicsList: "nvmlDeviceGetGraphicsRunningProcesses",
	mpsList:      "nvmlDeviceGetMPSComputeRunningProcesses",
}

// occupant is a record in one of those lists.
type occupant struct {
	list                         listKind
	pid                          int
	memory                       model.Optional[uint64]
	gpuInstance, computeInstance uint32
	utilization                  model.Optional[int]
}

// processLists makes the list calls for one card, reusing its buffers.
type processLists struct {
	records []byte
	samples []nvml.ProcessUtilizationSample
}

// read returns one list, through the newest version of its call that answers.
func (l *processLists) read(handle nvml.Device, kind listKind) ([]occupant, nvml.Return) {
	code := nvml.ERROR_FUNCTION_NOT_FOUND
	for _, version := range []string{"_v3", "_v2", ""} {
		function := symbol(listFunctions[kind] + version)
		if function == nil || !isAbsent(code) {
			continue
		}
		capacity := max(len(l.records)/wideRecord, 16)
		for range sizeAttempts {
			l.records = slices.Grow(l.records[:0], capacity*wideRecord)[:capacity*wideRecord]
			clear(l.records)
			var count int
			if count, code = callProcessList(function, handle, capacity, l.records); code == nvml.SUCCESS && count <= capacity {
				return decodeRecords(l.records, count, version == "", kind)
			}
			if code != nvml.SUCCESS && code != nvml.ERROR_INSUFFICIENT_SIZE {
				break
			}
			capacity, code = min(2*max(count, capacity), mostRecords), nvml.ERROR_INSUFFICIENT_SIZE
		}
	}
	return nil, code
}

// decodeRecords reads count records from a buffer that was zero before the call.
// It takes the record size under which every PID is possible.
func decodeRecords(buffer []byte, count int, isV1 bool, kind listKind) ([]occupant, nvml.Return) {
	sizes := []int{plainRecord, wideRecord}
	if isV1 {
		sizes = []int{v1Record}
	} else if slices.ContainsFunc(buffer[count*plainRecord:count*wideRecord], func(b byte) bool { return b != 0 }) {
		sizes = []int{wideRecord, plainRecord}
	}
	for _, size := range sizes {
		occupants := make([]occupant, count)
		for i := range occupants {
			occupants[i] = decodeRecord(buffer[i*size:(i+1)*size], kind)
		}
		if !slices.ContainsFunc(occupants, func(o occupant) bool { return o.pid < 1 || o.pid > largestPID }) {
			return occupants, nvml.SUCCESS
		}
	}
	return nil, nvml.ERROR_UNKNOWN
}

func decodeRecord(record []byte, kind listKind) occupant {
	o := occupant{list: kind, pid: int(binary.NativeEndian.Uint32(record)), gpuInstance: noInstance, computeInstance: noInstance}
	if memory := binary.NativeEndian.Uint64(record[8:]); memory != math.MaxUint64 {
		o.memory = model.Known(memory)
	}
	if len(record) > v1Record {
		o.gpuInstance, o.computeInstance = binary.NativeEndian.Uint32(record[16:]), binary.NativeEndian.Uint32(record[20:])
	}
	return o
}

// refresh replaces one of the target's lists, and reports whether it could be read.
// A driver without graphics or MPS lists has no such processes.
func (l *processLists) refresh(t *target, kind listKind) bool {
	fresh, code := l.read(t.handle, kind)
	shares := map[int]model.Optional[int]{}
	for _, o := range t.occupants {
		shares[o.pid] = o.utilization
	}
	for i := range fresh {
		fresh[i].utilization = shares[fresh[i].pid]
	}
	t.occupants = append(slices.DeleteFunc(t.occupants, func(o occupant) bool { return o.list == kind }), fresh...)
	return code == nvml.SUCCESS || kind != computeList && isAbsent(code)
}

func (l *processLists) refreshAll(t *target) {
	compute, graphics := l.refresh(t, computeList), l.refresh(t, graphicsList)
	// The MPS server is on the compute list, so its clients cannot go wholly unseen.
	l.refresh(t, mpsList)
	t.device.ProcessesUnknown = !compute || !graphics
}

// readProcesses reads all lists, or after a move in memory only as many as explain the move.
func (c *card) readProcesses(usedBefore model.Optional[uint64], all, withUtilization bool) {
	if all || c.device.ProcessesUnknown {
		c.lists.refreshAll(&c.target)
		if withUtilization && len(c.occupants) > 0 {
			c.readProcessUtilization()
		}
		return
	}
	unexplainedBefore := usedBefore.Or(0) - c.listedMemory()
	for _, kind := range []listKind{computeList, graphicsList, mpsList} {
		if kind == mpsList && !slices.ContainsFunc(c.occupants, func(o occupant) bool { return o.list == mpsList }) {
			return
		}
		if !c.lists.refresh(&c.target, kind) && kind != mpsList {
			c.device.ProcessesUnknown = true
		}
		if c.device.MemoryUsed.Or(0)-c.listedMemory() == unexplainedBefore {
			return
		}
	}
}

func (t *target) listedMemory() (bytes uint64) {
	for _, o := range t.occupants {
		bytes += o.memory.Or(0)
	}
	return bytes
}

// readProcessUtilization gives each process its newest possible sample of the last second.
func (c *card) readProcessUtilization() {
	since := time.Now().Add(-time.Second).UnixMicro()
	count, code := 0, nvml.ERROR_INSUFFICIENT_SIZE
	for attempt := 0; attempt < sizeAttempts && code == nvml.ERROR_INSUFFICIENT_SIZE; attempt++ {
		if attempt > 0 || c.lists.samples == nil {
			c.lists.samples = make([]nvml.ProcessUtilizationSample, min(2*max(count, len(c.lists.samples), 64), mostRecords))
		}
		clear(c.lists.samples)
		count, code = callProcessSamples(c.handle, c.lists.samples, since)
	}
	if code != nvml.SUCCESS {
		count = 0
	}
	newest := map[int]nvml.ProcessUtilizationSample{}
	for _, sample := range c.lists.samples[:min(count, len(c.lists.samples))] {
		kept, seen := newest[int(sample.Pid)]
		if !seen || kept.SmUtil > 100 || sample.SmUtil <= 100 && sample.TimeStamp >= kept.TimeStamp {
			newest[int(sample.Pid)] = sample
		}
	}
	for i := range c.occupants {
		o := &c.occupants[i]
		o.utilization = model.Optional[int]{}
		// The driver lists only active processes, and says NOT_FOUND when none is.
		if share := newest[o.pid].SmUtil; (code == nvml.SUCCESS || code == nvml.ERROR_NOT_FOUND) && share <= 100 {
			o.utilization = model.Known(int(share))
		}
	}
}

// processes returns a list that the caller must not change.
func (t *target) processes() []model.Process {
	if !slices.Equal(t.occupants, t.mergedFrom) {
		t.merged, t.mergedFrom = t.merge(), append(t.mergedFrom[:0], t.occupants...)
	}
	return t.merged
}

// merge joins the lists by PID. A process on two lists holds its memory once.
func (t *target) merge() []model.Process {
	sorted := slices.Clone(t.occupants)
	slices.SortFunc(sorted, func(a, b occupant) int { return (a.pid-b.pid)*len(listFunctions) + int(a.list-b.list) })
	distinct := slices.CompactFunc(slices.Clone(sorted), func(a, b occupant) bool { return a.pid == b.pid })
	processes := make([]model.Process, 0, len(distinct))
	for _, o := range sorted {
		if len(processes) == 0 || processes[len(processes)-1].PID != o.pid {
			processes = append(processes, model.Process{PID: o.pid, Device: t.device.ID, DeviceUUID: t.device.UUID})
		}
		p := &processes[len(processes)-1]
		if memory, known := o.memory.Get(); known {
			p.Memory = model.Known(max(memory, p.Memory.Or(0)))
		}
		if o.utilization.IsKnown() {
			p.Utilization = o.utilization
		}
		switch {
		case o.list == mpsList:
			p.Type = model.MPSClient
		case o.list == computeList:
			p.Type = model.Compute
		case p.Type == "" || p.Type == model.Graphics:
			p.Type = model.Graphics
		default:
			p.Type = model.ComputeGraphics
		}
	}
	return processes
}
