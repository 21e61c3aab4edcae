package same

import (
	"slices"

	"gputop/model"
)

// ButForTime reports whether two snapshots are known to differ in nothing but their Time.
func ButForTime(a, b *model.Snapshot) bool {
	return a.Schema == b.Schema && a.Host == b.Host && a.Simulated == b.Simulated && a.Replayed == b.Replayed && a.ClaimsUnknown == b.ClaimsUnknown &&
		a.DriverVersion == b.DriverVersion && a.CUDAVersion == b.CUDAVersion && a.Partial == b.Partial && a.Machine == b.Machine &&
		a.CUDAOrder.Asked == b.CUDAOrder.Asked && slices.Equal(a.CUDAOrder.UUIDs, b.CUDAOrder.UUIDs) &&
		slices.Equal(a.Warnings, b.Warnings) && slices.Equal(a.Xids, b.Xids) && slices.EqualFunc(a.Findings, b.Findings, finding) &&
		Elements(a.Claims, b.Claims) && Elements(a.Ended, b.Ended) && Elements(a.Devices, b.Devices) && Elements(a.Processes, b.Processes)
}

// finding compares by value, since a watch words its findings anew on every tick.
func finding(a, b model.Finding) bool {
	return a.Kind == b.Kind && a.Certainty == b.Certainty && a.Device == b.Device && a.DeviceUUID == b.DeviceUUID &&
		a.Wasted == b.Wasted && a.Message == b.Message && a.Remedy == b.Remedy && slices.Equal(a.PIDs, b.PIDs)
}
