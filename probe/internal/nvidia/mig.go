package nvidia

import (
	"slices"
	"strconv"
	"strings"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"gputop/model"
	"gputop/probe/internal/source"
)

const usualInstances, mostInstances = 7, 64

// instance is a MIG device.
type instance struct{ target }

// findInstances lists the card's instances afresh. Handles are reused after a
// card is re-cut, so an instance is known again only by its UUID.
func (c *card) findInstances() {
	mode, code := ask(first(c.handle.GetMigMode), "nvmlDeviceGetMigMode")
	c.migCapable = !isAbsent(code)
	c.device.Fault = nil
	if code != nvml.SUCCESS && c.migCapable {
		c.device.Fault = &model.Fault{
			Kind: faultFor(code).Kind, Certainty: model.Likely,
			Cause: "the driver does not say whether MIG is on (" + describe(code) + ")",
		}
	}
	c.device.MIGEnabled = code == nvml.SUCCESS && mode == nvml.DEVICE_MIG_ENABLE
	if !c.device.MIGEnabled {
		c.dropInstances()
		return
	}
	c.device.Integrated = false
	var found []*instance
	for index := range min(optional(c.handle.GetMaxMigDeviceCount, "nvmlDeviceGetMaxMigDeviceCount").Or(usualInstances), mostInstances) {
		// An index without an instance is a hole, not the end.
		handle, known := optional(with(c.handle.GetMigDeviceHandleByIndex, index), "nvmlDeviceGetMigDeviceHandleByIndex").Get()
		if known {
			found = append(found, c.instanceAt(index, handle))
		}
	}
	if !slices.Equal(found, c.instances) {
		c.gpm.reset()
	}
	c.instances = found
}

func (c *card) instanceAt(index int, handle nvml.Device) *instance {
	uuid := optional(handle.GetUUID, "nvmlDeviceGetUUID").Or("")
	for _, known := range c.instances {
		if known.device.UUID == uuid && known.device.Instance.Index == index {
			known.handle = handle
			return known
		}
	}
	d := c.names()
	d.ID, d.Kind, d.UUID = d.ID+":"+strconv.Itoa(index), model.KindMIG, uuid
	d.Name = optional(handle.GetName, "nvmlDeviceGetName").Or("")
	d.Instance = &model.Instance{
		Index: index, ParentUUID: c.device.UUID,
		GPUInstance:     optional(handle.GetGpuInstanceId, "nvmlDeviceGetGpuInstanceId"),
		ComputeInstance: optional(handle.GetComputeInstanceId, "nvmlDeviceGetComputeInstanceId"),
	}
	if _, profile, named := strings.Cut(d.Name, "MIG "); named {
		d.Instance.Profile = profile
	} else if shape, known := optional(handle.GetAttributes, "nvmlDeviceGetAttributes_v2", "nvmlDeviceGetAttributes").Get(); known {
		d.Instance.Profile = strconv.Itoa(int(shape.GpuInstanceSliceCount)) + "g." + strconv.Itoa(int(shape.MemorySizeMB+1023)/1024) + "gb"
	}
	return &instance{target{handle: handle, device: d}}
}

func (c *card) dropInstances() {
	c.gpm.reset()
	c.instances = nil
}

func (c *card) readInstances(want source.Want, everySecond bool) {
	c.device.Utilization, c.device.Sensors.MemoryActivity = model.Optional[int]{}, model.Optional[int]{}
	c.device.UtilizationNote = "with MIG on, the driver has no figure for the whole card"
	moved, recut := c.readInstanceMemory()
	if recut && !everySecond {
		c.findInstances()
		c.readInstanceMemory()
	}
	if moved || everySecond {
		c.readInstanceProcesses()
	}
	if want.Load {
		c.gpm.read(c, want.Fresh)
	}
}

// readInstanceMemory reports whether any figure moved, and whether any handle went stale.
func (c *card) readInstanceMemory() (moved, recut bool) {
	for _, instance := range c.instances {
		used, total := instance.device.MemoryUsed, instance.device.MemoryTotal
		_ = instance.readMemory() // A failure leaves the figures unknown.
		moved = moved || used != instance.device.MemoryUsed
		recut = recut || total.IsKnown() && total != instance.device.MemoryTotal
	}
	return moved, recut
}

// readInstanceProcesses asks each instance, and the card too: either may refuse,
// the card in a container and an instance on some drivers.
func (c *card) readInstanceProcesses() {
	c.lists.refreshAll(&c.target)
	placed := !slices.ContainsFunc(c.occupants, func(o occupant) bool { return o.list == computeList && o.gpuInstance == noInstance })
	onInstances := map[int]bool{}
	for _, instance := range c.instances {
		c.lists.refreshAll(&instance.target)
		instance.occupants = slices.DeleteFunc(instance.occupants, instance.excludes)
		for _, o := range c.occupants {
			if o.gpuInstance != noInstance && instance.device.Instance.GPUInstance.IsKnown() && !instance.excludes(o) {
				instance.occupants = append(instance.occupants, o)
			}
		}
		if placed && !c.device.ProcessesUnknown && instance.device.Instance.GPUInstance.IsKnown() {
			instance.device.ProcessesUnknown = false
		}
		for _, o := range instance.occupants {
			onInstances[o.pid] = true
		}
	}
	c.occupants = slices.DeleteFunc(c.occupants, func(o occupant) bool { return onInstances[o.pid] })
}

// excludes reports whether the record says that it belongs to another instance.
func (i *instance) excludes(o occupant) bool {
	differs := func(recorded uint32, own model.Optional[int]) bool {
		return recorded != noInstance && own.IsKnown() && own != model.Known(int(recorded))
	}
	return differs(o.gpuInstance, i.device.Instance.GPUInstance) || differs(o.computeInstance, i.device.Instance.ComputeInstance)
}
