// Package fence works out which device files a job must not open, and prepares
// the means to stop it. It guards against accidents only.
package fence

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"gputop/model"
)

// Method is a way to make files unopenable.
type Method string

// The methods. Auto prefers Landlock.
const (
	Auto      Method = "auto"
	Landlock  Method = "landlock"
	Namespace Method = "namespace"
	// removal is Namespace, with the hidden files taken out of /dev/dri altogether.
	removal Method = "removal"
)

// Plan is a fence ready to be put up.
type Plan struct {
	// Hidden lists the device files of everything but the job's own devices.
	Hidden []string
	Method Method
	// ROCm is set when another AMD card is hidden from a job on AMD. ROCm skips a
	// card whose file is missing, but does not start at all if one is refused.
	ROCm bool
}

// Roots are the places of the kernel's file systems.
type Roots struct{ Dev, Sys, Proc string }

// HiddenFiles lists the device files that do not belong to the devices. It goes
// by what is in /dev, so that a card the driver has lost is hidden too.
func HiddenFiles(devices []*model.Device, roots Roots) ([]string, error) {
	dev, err := filepath.EvalSymlinks(roots.Dev)
	if err != nil {
		return nil, err
	}
	if dev, err = filepath.Abs(dev); err != nil {
		return nil, err
	}
	var own []string
	for _, d := range devices {
		files, err := filesOf(d, roots)
		if err != nil {
			return nil, err
		}
		own = append(own, files...)
	}
	var hidden []string
	for _, family := range []struct {
		folder, prefix string
		first, end     int
	}{
		{"", "nvidia", 0, math.MaxInt}, {"dri", "card", 0, math.MaxInt}, {"dri", "renderD", 0, math.MaxInt},
		{"nvidia-caps", "nvidia-cap", firstInstanceCap, firstInstanceCap + cardsWithCaps*capsPerCard},
	} {
		entries, err := os.ReadDir(filepath.Join(dev, family.folder))
		if err != nil && !os.IsNotExist(err) {
			return nil, err
		}
		for _, entry := range entries {
			digits, inFamily := strings.CutPrefix(entry.Name(), family.prefix)
			if number, err := strconv.Atoi(digits); inFamily && err == nil && number >= family.first && number < family.end && !slices.Contains(own, entry.Name()) {
				hidden = append(hidden, filepath.Join(dev, family.folder, entry.Name()))
			}
		}
	}
	return hidden, nil
}

// filesOf names a device's own files.
func filesOf(d *model.Device, roots Roots) ([]string, error) {
	minor, known := d.Minor.Get()
	if !known {
		return nil, fmt.Errorf("the driver does not say which device file belongs to %s", d.Label())
	}
	files := append(drmNodes(d, roots), "nvidia"+strconv.Itoa(minor))
	if d.Vendor == model.AMD {
		files[len(files)-1] = "renderD" + strconv.Itoa(minor)
	}
	if d.Instance == nil {
		return files, nil
	}
	gi, giKnown := d.Instance.GPUInstance.Get()
	ci, ciKnown := d.Instance.ComputeInstance.Get()
	if !giKnown || !ciKnown {
		return nil, fmt.Errorf("the driver does not say which capability files belong to %s", d.Label())
	}
	for _, capMinor := range capMinors(roots.Proc, minor, gi, ci) {
		files = append(files, "nvidia-cap"+strconv.Itoa(capMinor))
	}
	return files, nil
}

// drmNodes names the card's files in /dev/dri, by whichever of three records the host has.
func drmNodes(d *model.Device, roots Roots) []string {
	address, known := d.PCI.Get()
	if !known {
		return nil
	}
	var names []string
	entries, _ := os.ReadDir(filepath.Join(roots.Sys, "bus/pci/devices", address.String(), "drm"))
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	entries, _ = os.ReadDir(filepath.Join(roots.Sys, "class/drm"))
	for _, entry := range entries {
		card, _ := filepath.EvalSymlinks(filepath.Join(roots.Sys, "class/drm", entry.Name(), "device"))
		if filepath.Base(card) == address.String() {
			names = append(names, entry.Name())
		}
	}
	for _, role := range []string{"card", "render"} {
		if target, err := os.Readlink(filepath.Join(roots.Dev, "dri/by-path", "pci-"+address.String()+"-"+role)); err == nil {
			names = append(names, filepath.Base(target))
		}
	}
	return names
}

// The layout of the minors in /dev/nvidia-caps. Those before and after the cards' belong to the whole host.
const (
	firstInstanceCap   = 3
	capsPerGPUInstance = 9
	capsPerCard        = 135
	cardsWithCaps      = 32
)

// capMinors gives the capability minors of a GPU instance and of one of its
// compute instances, from the driver's table or else from the table's layout.
func capMinors(procRoot string, card, gi, ci int) []int {
	base := firstInstanceCap + card*capsPerCard + gi*capsPerGPUInstance
	minors := []int{base, base + 1 + ci}
	table, _ := os.ReadFile(filepath.Join(procRoot, "driver/nvidia-caps/mig-minors"))
	names := []string{fmt.Sprintf("gpu%d/gi%d/access", card, gi), fmt.Sprintf("gpu%d/gi%d/ci%d/access", card, gi, ci)}
	for line := range strings.Lines(string(table)) {
		name, digits, _ := strings.Cut(strings.TrimSpace(line), " ")
		if minor, err := strconv.Atoi(digits); err == nil && slices.Contains(names, name) {
			minors[slices.Index(names, name)] = minor
		}
	}
	return minors
}
