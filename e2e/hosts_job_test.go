package e2e_test

import "testing"

func TestHostsOfASlurmJob(t *testing.T) {
	t.Parallel()
	lab := hostsNewLab(t)
	for _, node := range []string{"gpu09", "gpu10"} {
		lab.node(node, 2)
	}
	// The stand-in runs the words after its options on the node that they name.
	lab.program("srun", `echo "$$ $* -- " >>`+lab.folder+`/log
while [ "${1#-}" != "$1" ]; do case $1 in --nodelist=*) node=${1#*=}; esac; shift; done
shift 4; exec `+lab.folder+`/host-$node "gputop $*"`)
	queue := func(lines string) { lab.program("squeue", "printf '"+lines+"'") }

	lab.program("scontrol", "echo '   Nodes=gpu[09-10] CPU_IDs=0-7 Mem=0 GRES=gpu:a100:2(IDX:0,2),gpu:1g.10gb:1(IDX:3),nic:1'")
	queue(`7_1|8|RUNNING|gpu[09-10]\n`)
	holds(t, succeeds(t, lab.Run("--job", "7_1")), "gpu09  2/2", "gpu10  2/2")
	holds(t, lab.connections("")[0], "--jobid=8 --overlap", "--gpus=3")

	for lines, message := range map[string]string{
		`7|7|PENDING|\n`: "job 7 is not running: it is pending",
		`7_1|8|RUNNING|gpu09\n7_2|9|RUNNING|gpu10\n`: "name one of 7_1 and 7_2",
		`7|7|RUNNING|gpu09,--pty\n`:                  "cannot read the nodes",
	} {
		queue(lines)
		exits(t, lab.Run("--job", "7"), 1, message)
	}
	lab.program("squeue", "echo 'slurm_load_jobs error: Unable to contact slurm controller' >&2; exit 1")
	exits(t, lab.Run("--job", "7"), 1, "cannot ask Slurm about job 7", "Unable to contact")
}
