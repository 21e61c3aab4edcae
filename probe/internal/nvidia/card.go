package nvidia

import (
	"strconv"
	"sync/atomic"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"gputop/model"
	"gputop/probe/internal/source"
	"gputop/probe/internal/sysfs"
)

// card is one NVML index. Only its own poll touches it, but for identity.
type card struct {
	target
	index    int
	sys      sysfs.Dir
	events   *eventSet
	onOpened func()
	// identity has the card's names as soon as they are read, in case the rest of its first poll hangs.
	identity atomic.Pointer[model.Device]

	// memoryNode is the NUMA node that the card's memory is, if it is one.
	memoryNode   model.Optional[int]
	subscription subscription

	instances  []*instance
	migCapable bool
	gpm        gpmSampler
	lists      processLists
	sensors    sensorTiers
	second     source.Tier
	recheck    source.Tier
}

// target is a card or an instance with its handle and latest readings.
type target struct {
	// handle is nil while a card is lost.
	handle    nvml.Device
	device    model.Device
	occupants []occupant
	// merged is what mergedFrom, a copy of occupants, last came to. It is never changed.
	merged     []model.Process
	mergedFrom []occupant
}

type cardReading struct {
	polled  bool
	handle  nvml.Device
	devices []model.Device
	// processes has a list for each device.
	processes [][]model.Process
	took      time.Duration
}

func newCard(index int, sys sysfs.Dir, events *eventSet, onOpened func()) *card {
	c := &card{index: index, sys: sys, events: events, onOpened: onOpened}
	c.device = model.Device{ID: strconv.Itoa(index), Kind: model.KindGPU, Vendor: model.NVIDIA, Index: model.Known(index)}
	return c
}

func (c *card) poll(want source.Want) cardReading {
	now := time.Now()
	if code := c.read(want, now); code != nvml.SUCCESS {
		c.lose(code)
	}
	count := 1 + len(c.instances)
	reading := cardReading{polled: true, handle: c.handle, devices: make([]model.Device, count), processes: make([][]model.Process, count)}
	reading.devices[0], reading.processes[0] = c.device, c.processes()
	for i, instance := range c.instances {
		reading.devices[i+1], reading.processes[i+1] = instance.device, instance.processes()
	}
	reading.took = time.Since(now)
	return reading
}

// read makes the calls that are due. It returns a code other than SUCCESS when the card is out of reach.
func (c *card) read(want source.Want, now time.Time) nvml.Return {
	everySecond := c.second.Due(now, time.Second, want.Fresh)
	if everySecond {
		if code := c.open(c.recheck.Due(now, 5*time.Second, want.Fresh)); code != nvml.SUCCESS {
			return code
		}
		c.events.subscribe(c.handle, &c.subscription)
	}
	if c.handle == nil {
		return nvml.SUCCESS
	}
	before := c.device.MemoryUsed
	if code := c.readMemory(); isLost(code) {
		return code
	}
	c.readFileCache()
	if everySecond && c.migCapable {
		c.findInstances()
	}
	if c.device.MIGEnabled {
		c.readInstances(want, everySecond)
	} else {
		if c.readUtilization(want) == nvml.ERROR_GPU_IS_LOST {
			return nvml.ERROR_GPU_IS_LOST
		}
		if everySecond || before != c.device.MemoryUsed {
			c.readProcesses(before, everySecond, want.Load)
		}
	}
	c.readSensors(want, now)
	return nvml.SUCCESS
}

// open looks the handle up, and reads the constants if it is another card's than before.
func (c *card) open(compareUUID bool) nvml.Return {
	handle, code := ask(with(nvml.DeviceGetHandleByIndex, c.index), "nvmlDeviceGetHandleByIndex_v2", "nvmlDeviceGetHandleByIndex")
	if code != nvml.SUCCESS {
		return code
	}
	same := c.handle != nil && rawHandle(handle) == rawHandle(c.handle)
	if same && !compareUUID {
		return nvml.SUCCESS
	}
	uuid, code := ask(handle.GetUUID, "nvmlDeviceGetUUID")
	if code != nvml.SUCCESS && !isAbsent(code) {
		// Without its UUID, claims on the card would go unseen.
		return code
	}
	if !same || uuid != c.device.UUID {
		c.identify(handle, uuid)
	}
	return nvml.SUCCESS
}

func (c *card) identify(handle nvml.Device, uuid string) {
	c.dropInstances()
	c.target = target{handle: handle, device: c.names()}
	c.migCapable, c.sensors, c.subscription = true, sensorTiers{}, subscription{}
	d := &c.device
	d.UUID = uuid
	d.Name = optional(handle.GetName, "nvmlDeviceGetName").Or("")
	d.Minor = optional(handle.GetMinorNumber, "nvmlDeviceGetMinorNumber")
	d.PCI = model.Optional[model.PCIAddress]{}
	if info, known := optional(handle.GetPciInfo, "nvmlDeviceGetPciInfo_v3", "nvmlDeviceGetPciInfo_v2", "nvmlDeviceGetPciInfo").Get(); known {
		d.PCI = model.Known(pciAddress(info))
	}
	named := c.names()
	if c.identity.Swap(&named) == nil {
		c.onOpened()
	}
	c.memoryNode = optional(handle.GetNumaNodeId, "nvmlDeviceGetNumaNodeId")
}

func pciAddress(info nvml.PciInfo) model.PCIAddress {
	for _, field := range [][]int8{info.BusId[:], info.BusIdLegacy[:]} {
		var spelled []byte
		for i := 0; i < len(field) && field[i] != 0; i++ {
			spelled = append(spelled, byte(field[i]))
		}
		if address, err := model.ParsePCIAddress(string(spelled)); err == nil {
			return address
		}
	}
	return model.PCIAddress{Domain: info.Domain, Bus: uint8(info.Bus), Device: uint8(info.Device)}
}

// names is the device without any readings.
func (c *card) names() model.Device {
	d := &c.device
	return model.Device{ID: d.ID, Kind: d.Kind, Vendor: d.Vendor, Index: d.Index, UUID: d.UUID, PCI: d.PCI, Minor: d.Minor, Name: d.Name}
}

// lose keeps the card's names and forgets everything else, its handle above all.
func (c *card) lose(code nvml.Return) {
	c.dropInstances()
	c.target = target{device: c.names()}
	c.device.Fault = faultFor(code)
}

func (c *card) readUtilization(want source.Want) nvml.Return {
	d := &c.device
	d.Utilization, d.Sensors.MemoryActivity, d.UtilizationNote = model.Optional[int]{}, model.Optional[int]{}, ""
	if !want.Load {
		return nvml.SUCCESS
	}
	rates, code := ask(c.handle.GetUtilizationRates, "nvmlDeviceGetUtilizationRates")
	switch {
	case code != nvml.SUCCESS:
		d.UtilizationNote = "the driver does not report it (" + describe(code) + ")"
	case rates.Gpu > 100:
		d.UtilizationNote = "the driver reports an impossible figure"
	default:
		d.Utilization = model.Known(int(rates.Gpu))
		if rates.Memory <= 100 {
			d.Sensors.MemoryActivity = model.Known(int(rates.Memory))
		}
	}
	return code
}
