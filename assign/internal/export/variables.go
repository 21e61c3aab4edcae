// Package export writes the environment variables and command lines that give a
// program certain devices.
package export

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"gputop/model"
)

// Naming is how devices are spelled in a mask.
type Naming int

// The namings. Auto uses indices unless they could mislead.
const (
	Auto Naming = iota
	ByIndex
	ByUUID
)

// Grant is the devices to export, on a host.
type Grant struct {
	Snapshot *model.Snapshot
	// Devices are of one vendor, in the order that the program is to number them.
	Devices []*model.Device
	Naming  Naming
	// Fenced is set when the program can open no other card.
	Fenced bool
}

// Variable is an environment variable to set, or to unset when its value is unknown.
type Variable struct {
	Name  string
	Value model.Optional[string]
}

// Set is a variable with a value.
func Set(name, value string) Variable { return Variable{name, model.Known(value)} }

// Variables lists the changes to a program's environment.
func (g Grant) Variables() ([]Variable, error) {
	mask, err := g.mask()
	if err != nil {
		return nil, err
	}
	if g.Devices[0].Vendor == model.AMD {
		// ROCm stacks its masks, so any other would count among the cards left by this one.
		return []Variable{
			{Name: model.HIPVisibleDevices}, {Name: model.CUDAVisibleDevices}, {Name: "GPU_DEVICE_ORDINAL"},
			Set(model.ROCRVisibleDevices, mask),
		}, nil
	}
	return []Variable{Set(model.CUDAVisibleDevices, mask), Set(model.CUDADeviceOrder, model.PCIBusOrder)}, nil
}

func (g Grant) mask() (string, error) {
	haveUUIDs := !slices.ContainsFunc(g.Devices, func(d *model.Device) bool { return d.UUID == "" })
	if g.Naming == ByUUID || g.Naming == Auto && haveUUIDs && (g.Fenced || g.indicesMislead()) {
		uuids, err := g.uuids()
		return strings.Join(uuids, ","), err
	}
	numbering := g.numbering()
	if g.Fenced {
		numbering = g.ownNumbering()
	}
	return g.indicesAmong(numbering)
}

// numbering is the order in which the runtime counts cards under the exported variables.
func (g Grant) numbering() []*model.Device {
	return g.Snapshot.Listed(model.Mask{Order: model.Known(model.PCIBusOrder)}, g.Devices[0].Vendor).Devices
}

// ownNumbering is numbering where only the granted cards can be seen.
func (g Grant) ownNumbering() []*model.Device {
	return slices.DeleteFunc(g.numbering(), func(d *model.Device) bool { return !slices.Contains(g.Devices, d) })
}

func (g Grant) indicesAmong(numbering []*model.Device) (string, error) {
	var indices []string
	for _, d := range g.Devices {
		index := slices.Index(numbering, d)
		if index < 0 {
			return "", errors.New(d.Label() + " has no index that a mask could use; only its UUID names it")
		}
		indices = append(indices, strconv.Itoa(index))
	}
	return strings.Join(indices, ","), nil
}

// uuids checks their spelling, since a snapshot may come from another host and they end up in a shell.
func (g Grant) uuids() ([]string, error) {
	var uuids []string
	for _, d := range g.Devices {
		if d.UUID == "" || strings.Trim(d.UUID, "GPUMI-/0123456789abcdefABCDEF") != "" {
			return nil, errors.New(d.Label() + " has no usable UUID")
		}
		uuids = append(uuids, d.UUID)
	}
	return uuids, nil
}

func (g Grant) indicesMislead() bool {
	if g.Devices[0].Vendor == model.AMD {
		return false
	}
	numbering := g.numbering()
	for _, card := range g.Snapshot.Cards(model.NVIDIA) {
		index, numbered := card.Index.Get()
		if numbered && (card.MIGEnabled || card.Fault != nil || card.Stale || slices.Index(numbering, card) != index) {
			return true
		}
	}
	return g.Snapshot.RunsMPS()
}

// Apply returns the environment with the changes made.
func Apply(environment []string, changes []Variable) []string {
	changed := slices.DeleteFunc(slices.Clone(environment), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return slices.ContainsFunc(changes, func(v Variable) bool { return v.Name == name })
	})
	for _, v := range changes {
		if value, isSet := v.Value.Get(); isSet {
			changed = append(changed, v.Name+"="+value)
		}
	}
	return changed
}
