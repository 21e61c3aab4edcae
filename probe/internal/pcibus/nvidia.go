package pcibus

import (
	"errors"
	"io/fs"
	"slices"
	"strconv"
	"time"

	"gputop/model"
	"gputop/probe/internal/source"
)

// The bus is waited for this long, and the driver this long before its cards are listed without it.
const surveyPatience = 1500 * time.Millisecond

// NVIDIA adds to the driver's reading what only the bus knows: each card's
// narrowest hop and NUMA node, and the cards that the driver leaves out.
type NVIDIA struct {
	driver source.Source
	bus    *Bus
	tier   source.Tier
	task   source.Task[survey]
	latest survey
}

type survey struct {
	cards []Card
	links map[model.PCIAddress]model.Link
	// granted and refused count the files /dev/nvidiaN by whether we may open them.
	granted, refused int
}

// NewNVIDIA wraps the source that reads NVIDIA's driver.
func NewNVIDIA(driver source.Source, bus *Bus) *NVIDIA { return &NVIDIA{driver: driver, bus: bus} }

// Start implements source.Source.
func (n *NVIDIA) Start(want source.Want) {
	n.driver.Start(want)
	if n.tier.Due(time.Now(), rescanPeriod, want.Fresh) {
		host, scan, before := n.bus.Host, n.bus.Cards(), n.latest
		n.task.Start(func() survey { return takeSurvey(host, scan(), before) })
	}
}

func takeSurvey(host Host, cards []Card, before survey) survey {
	s := survey{links: map[model.PCIAddress]model.Link{}}
	for _, card := range cards {
		if card.Vendor != model.NVIDIA {
			continue
		}
		s.cards = append(s.cards, card)
		link := before.links[card.Address]
		link.NUMANode = card.NUMANode()
		if card.Driver == "nvidia" && !card.Dir.Asleep() {
			link = card.Link(model.Optional[int]{})
		}
		s.links[card.Address] = link
	}
	if len(s.cards) == 0 {
		return s
	}
	for _, minor := range host.Dev.Numbered("nvidia") {
		if err := host.Access("nvidia" + strconv.Itoa(minor)); err == nil {
			s.granted++
		} else if errors.Is(err, fs.ErrPermission) {
			s.refused++
		}
	}
	return s
}

// Collect implements source.Source. Beside an error it returns the cards that the error strands.
func (n *NVIDIA) Collect(patience time.Duration) (source.Reading, error) {
	deadline := time.Now().Add(patience)
	reading, err := n.driver.Collect(patience)
	overdue := time.Since(n.task.Started()) > surveyPatience
	if overdue {
		deadline = time.Time{}
	}
	if latest, done := n.task.Collect(deadline); done {
		n.latest = latest
	}
	if n.task.Running() && !overdue && reading.Pending == nil {
		reading.Pending = &source.Pending{What: "the PCI bus", Since: n.task.Started()}
	}
	for i := range reading.Devices {
		n.latest.addLink(&reading.Devices[i])
	}
	reading.Devices = append(reading.Devices, n.unlisted(reading, err)...)
	// With no card bound to the driver, each card's own fault says more than its absence does.
	var cause *source.DriverError
	if errors.As(err, &cause) && cause.Absent && len(reading.Devices) > 0 && !slices.ContainsFunc(n.latest.cards, isDriven) {
		err = nil
	}
	return reading, err
}

func isDriven(c Card) bool { return c.Driver == "nvidia" }

func (s *survey) addLink(d *model.Device) {
	address, placed := d.PCI.Get()
	link, found := s.links[address]
	if !placed || !found || d.Kind != model.KindGPU {
		return
	}
	d.Link.NUMANode, d.Link.Bottleneck = link.NUMANode, link.Bottleneck
	// NVML's maximum may be that of the card and its slot together.
	if link.MaxLanes.Or(0) > d.Link.MaxLanes.Or(0) {
		d.Link.MaxLanes = link.MaxLanes
	}
}

// unlisted makes a device of each card that the reading lacks.
func (n *NVIDIA) unlisted(reading source.Reading, failure error) []model.Device {
	var listed []model.PCIAddress
	nameless := false
	for i := range reading.Devices {
		if d := &reading.Devices[i]; d.Kind == model.KindGPU {
			listed, nameless = append(listed, d.PCI.Or(model.PCIAddress{})), nameless || !d.PCI.IsKnown()
		}
	}
	starting := reading.Pending != nil && len(listed) == 0 && failure == nil
	if starting && time.Since(reading.Pending.Since) < surveyPatience {
		return nil
	}
	var devices []model.Device
	for _, card := range n.latest.cards {
		// A lost card has a row but no address, and could be any that the driver has.
		if slices.Contains(listed, card.Address) || nameless && isDriven(card) {
			continue
		}
		d := model.Device{
			ID: card.Address.String(), Kind: model.KindGPU, Vendor: model.NVIDIA, PCI: model.Known(card.Address), Name: card.Name(),
			Link: model.Link{NUMANode: n.latest.links[card.Address].NUMANode},
		}
		switch {
		case !isDriven(card):
			d.Fault = card.Undriven("nvidia")
		case starting:
			d.Stale = true
		default:
			d.Fault = n.explain(card, len(listed), failure)
		}
		devices = append(devices, d)
	}
	return devices
}

// explain says why the driver does not list a card that is bound to it.
func (n *NVIDIA) explain(card Card, listed int, failure error) *model.Fault {
	// With a device file for every card that is listed and no more, the others were withheld.
	if n.latest.granted <= listed && (n.bus.Enclosure != "" || n.latest.refused > 0) {
		return n.bus.Kept(model.Likely)
	}
	if cause := (*source.DriverError)(nil); errors.As(failure, &cause) {
		return &model.Fault{Kind: model.FaultRuntime, Certainty: model.Proven, Cause: cause.Cause, Remedy: cause.Remedy}
	}
	return &model.Fault{
		Kind: model.FaultCompute, Certainty: model.Likely,
		Cause: "the nvidia driver is bound to it but does not list it, so it probably failed to start",
		Remedy: "`dmesg | grep NVRM` says why, for " + card.Address.Short() +
			". Ask the administrator to check its power cables and seating, and to reboot.",
	}
}

// Close implements source.Source.
func (n *NVIDIA) Close() { n.driver.Close() }
