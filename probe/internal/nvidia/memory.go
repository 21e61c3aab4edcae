package nvidia

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"gputop/model"
)

// readMemory prefers the call that tells the driver's reservation from use.
func (t *target) readMemory() nvml.Return {
	d := &t.device
	d.MemoryUsed, d.MemoryTotal, d.MemoryReserved = model.Optional[uint64]{}, model.Optional[uint64]{}, model.Optional[uint64]{}
	memory, code := ask(t.handle.GetMemoryInfo_v2, "nvmlDeviceGetMemoryInfo_v2")
	if code == nvml.SUCCESS {
		d.MemoryReserved = model.Known(memory.Reserved)
		// nvml.h says that Used includes Reserved, and drivers are reported to leave it out. The sum tells which.
		if memory.Used+memory.Free == memory.Total && memory.Used >= memory.Reserved {
			memory.Used -= memory.Reserved
		}
	} else if code != nvml.ERROR_GPU_IS_LOST {
		plain, plainCode := ask(t.handle.GetMemoryInfo, "nvmlDeviceGetMemoryInfo")
		if plainCode != nvml.ERROR_FUNCTION_NOT_FOUND {
			memory.Used, memory.Total, code = plain.Used, plain.Total, plainCode
		}
	}
	if code == nvml.SUCCESS && memory.Total != 0 && memory.Total != math.MaxUint64 && memory.Used != math.MaxUint64 {
		d.MemoryUsed, d.MemoryTotal = model.Known(memory.Used), model.Known(memory.Total)
	}
	// Only a GPU without memory of its own has none to report.
	d.Integrated = code == nvml.ERROR_NOT_SUPPORTED && d.Kind == model.KindGPU && !d.MIGEnabled
	return code
}

// readFileCache matters on a card whose memory is a NUMA node, as a GH200's is.
// The kernel caches files there, and NVML counts them as used after their reader has gone.
func (c *card) readFileCache() {
	node, isNode := c.memoryNode.Get()
	if !isNode {
		return
	}
	var cached uint64
	for line := range strings.Lines(c.sys.Text("devices/system/node/node" + strconv.Itoa(node) + "/meminfo")) {
		var field string
		var kibibytes uint64
		if _, err := fmt.Sscanf(line, "Node %d %s %d kB", new(int), &field, &kibibytes); err == nil && (field == "Active(file):" || field == "Inactive(file):") {
			cached += kibibytes << 10
		}
	}
	c.device.MemoryCached = convert(c.device.MemoryUsed, func(used uint64) uint64 { return min(cached, used) })
}
