package report

import (
	"time"

	"gputop/assign"
	"gputop/internal/text"
	"gputop/model"
)

// Reserved confirms a reservation.
func Reserved(grant assign.Grant) string {
	until := text.Until(grant.Claim.Expires.Or(time.Time{}), time.Now())
	if len(grant.Claim.Processes) > 0 {
		until += " or the end of this Slurm step"
	}
	return "reserved " + granted(grant) + " until " + until + why(grant)
}

// Started confirms that a job has its devices.
func Started(grant assign.Grant) string {
	return "job " + grant.Claim.ID + " runs on " + granted(grant) + why(grant)
}

// Released confirms what Assigner.Release returned.
func Released(devices []string) string {
	if len(devices) == 0 {
		return "you have no reservations to release"
	}
	return "released " + text.List(devices)
}

func granted(grant assign.Grant) string {
	devices := text.List(model.Labels(grant.Devices))
	if grant.Claim.Share > 0 {
		return text.Size(grant.Claim.Share) + " of " + devices
	}
	return devices
}

func why(grant assign.Grant) string {
	if grant.Why == "" {
		return ""
	}
	return ": " + grant.Why
}
