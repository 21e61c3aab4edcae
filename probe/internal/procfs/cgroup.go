package procfs

import (
	"cmp"
	"strings"

	"gputop/model"
)

// parseOwner finds the container, pod or Slurm job in /proc/PID/cgroup.
func parseOwner(cgroups string) model.Owner {
	var owner model.Owner
	for line := range strings.Lines(cgroups) {
		_, path, _ := strings.Cut(strings.TrimSpace(line), ":/")
		above := ""
		for part := range strings.SplitSeq(path, "/") {
			if runtime, id := containerIn(part, above); id != "" {
				owner.Runtime, owner.Container = runtime, id
			}
			if strings.Contains(path, "kubepods") {
				owner.Pod = cmp.Or(podIn(part), owner.Pod)
			}
			if job, isJob := strings.CutPrefix(part, "job_"); isJob && strings.Contains(path, "slurm") {
				owner.SlurmJob = job
			} else if strings.HasSuffix(above, "slurmstepd.scope") && part != "system" && part != "slurmd" {
				// From Slurm 26.05 an opaque ID stands where the job number did.
				owner.SlurmJob = part
			}
			above = part
		}
	}
	return owner
}

func containerIn(part, above string) (runtime, id string) {
	const idLength = 64
	part = strings.TrimSuffix(part, ".scope")
	if len(part) < idLength || strings.Trim(part[len(part)-idLength:], "0123456789abcdef") != "" {
		return "", ""
	}
	prefix, id := part[:len(part)-idLength], part[len(part)-idLength:]
	switch {
	case prefix == "docker-", prefix == "" && above == "docker":
		return "docker", id
	case prefix == "libpod-", prefix == "libpod-payload-":
		return "podman", id
	case prefix == "cri-containerd-", strings.HasSuffix(prefix, ":cri-containerd:"):
		return "containerd", id
	case prefix == "crio-":
		return "cri-o", id
	case prefix == "":
		return "container", id
	}
	return "", ""
}

func podIn(part string) string {
	if _, uid, found := strings.Cut(part, "-pod"); found {
		uid, _, _ = strings.Cut(uid, ".slice")
		return strings.ReplaceAll(uid, "_", "-")
	}
	if uid, found := strings.CutPrefix(part, "pod"); found {
		return uid
	}
	return ""
}
