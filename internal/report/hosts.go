package report

import (
	"cmp"
	"strings"

	"gputop/internal/desk"
	"gputop/model"
)

// Hosts says where the free devices are. A host without a snapshot gave no answer.
func Hosts(hosts []string, snapshots map[string]*model.Snapshot, width int) string {
	var table Table
	table.Add("HOST", "FREE", "FREE DEVICES", "USERS")
	for _, host := range hosts {
		s := snapshots[host]
		if s == nil {
			table.Add(host, Unknown, "no answer")
			continue
		}
		summary := desk.Summarize(s)
		table.Add(host, summary.Count(), cmp.Or(summary.Offer(), "-"), strings.Join(summary.Users, ","))
	}
	return table.Render(width)
}
