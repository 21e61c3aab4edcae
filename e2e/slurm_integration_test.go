//go:build integration

package e2e_test

import (
	"strings"
	"testing"

	"gputop/internal/fakedriver"
	"gputop/internal/rig"
)

func TestIntegrationSlurmJobsRunOnTheirNodesDriver(t *testing.T) {
	t.Parallel()
	cluster := rig.NewSlurm(t, []fakedriver.Scenario{fakedriver.Identical(2), fakedriver.With(fakedriver.H100(5), fakedriver.H100(6))})
	user := cluster.Login.As(rig.SlurmUser)
	cluster.Submit(user, "--nodelist=n2 --gres=gpu:1", "sleep 600")
	got := user.Shell("srun --nodelist=n2 --gres=gpu:1 sh -c 'hostname; cuda-job'")
	if want := "n2\n" + fakedriver.UUID(6); strings.TrimSpace(got.Stdout) != want {
		t.Errorf("want %q, got %v", want, got)
	}
}
