package nvidia

import (
	"slices"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"gputop/model"
)

// peerTable gives the connection between two cards, by their keys.
type peerTable map[string]map[string]model.Connection

type linkedCard struct {
	key    string
	handle nvml.Device
	pci    model.Optional[model.PCIAddress]
	// remotes are the far ends of its NVLinks, once read.
	remotes     []model.PCIAddress
	remotesRead bool
}

// collectTopology works the connections out when they are first wanted, and again when the cards change.
func (s *Source) collectTopology(deadline time.Time) {
	if s.want.Topology && !s.topology.Running() {
		var cards []*linkedCard
		var keys []string
		for _, slot := range s.slots {
			if d := &slot.latest.devices[0]; slot.latest.handle != nil && !slot.poll.Running() {
				cards, keys = append(cards, &linkedCard{key: d.Key(), handle: slot.latest.handle, pci: d.PCI}), append(keys, d.Key())
			}
		}
		if slices.ContainsFunc(keys, func(key string) bool { return !slices.Contains(s.peersOf, key) }) {
			s.peersOf = keys
			s.topology.Start(func() peerTable { return readTopology(cards) })
		}
	}
	if peers, done := s.topology.Collect(unlessOverdue(s.topology.Started(), deadline, false)); done {
		s.peers = peers
	}
}

func readTopology(cards []*linkedCard) peerTable {
	peers := peerTable{}
	for i, a := range cards {
		peers[a.key] = map[string]model.Connection{}
		for _, b := range cards[:i] {
			if connection := connect(a, b, cards); connection != "" {
				peers[a.key][b.key], peers[b.key][a.key] = connection, connection
			}
		}
	}
	return peers
}

func connect(a, b *linkedCard, all []*linkedCard) model.Connection {
	if nvlinked(a, b, all) {
		return model.ViaNVLink
	}
	level, known := optional(with(a.handle.GetTopologyCommonAncestor, b.handle), "nvmlDeviceGetTopologyCommonAncestor").Get()
	switch {
	case !known:
		return ""
	case level <= nvml.TOPOLOGY_MULTIPLE:
		return model.ViaSwitch
	case level == nvml.TOPOLOGY_HOSTBRIDGE:
		return model.ViaHostBridge
	case level == nvml.TOPOLOGY_NODE:
		return model.ViaNUMANode
	}
	return model.ViaSystem
}

func nvlinked(a, b *linkedCard, all []*linkedCard) bool {
	status, known := optional(func() (nvml.GpuP2PStatus, nvml.Return) {
		return a.handle.GetP2PStatus(b.handle, nvml.P2P_CAPS_INDEX_NVLINK)
	}, "nvmlDeviceGetP2PStatus").Get()
	if known {
		return status == nvml.P2P_STATUS_OK
	}
	return slices.ContainsFunc(a.farEnds(), func(end model.PCIAddress) bool {
		isSwitch := !slices.ContainsFunc(all, func(c *linkedCard) bool { return c.pci == model.Known(end) })
		return b.pci == model.Known(end) || isSwitch && slices.Contains(b.farEnds(), end)
	})
}

func (c *linkedCard) farEnds() []model.PCIAddress {
	if !c.remotesRead {
		c.remotesRead = true
		for _, link := range activeNVLinks(c.handle).Or(nil) {
			info, known := optional(with(c.handle.GetNvLinkRemotePciInfo, link),
				"nvmlDeviceGetNvLinkRemotePciInfo_v2", "nvmlDeviceGetNvLinkRemotePciInfo").Get()
			if known {
				c.remotes = append(c.remotes, pciAddress(info))
			}
		}
	}
	return c.remotes
}

// activeNVLinks lists the links that are up. It is unknown on a card without NVLink.
func activeNVLinks(handle nvml.Device) model.Optional[[]int] {
	var active model.Optional[[]int]
	for link := range nvml.NVLINK_MAX_LINKS {
		state, code := ask(with(handle.GetNvLinkState, link), "nvmlDeviceGetNvLinkState")
		if code == nvml.ERROR_NOT_SUPPORTED {
			// This may be a hole. Past the last link the answer is INVALID_ARGUMENT.
			continue
		}
		if code != nvml.SUCCESS {
			break
		}
		links := active.Or(nil)
		if state == nvml.FEATURE_ENABLED {
			links = append(links, link)
		}
		active = model.Known(links)
	}
	return active
}
