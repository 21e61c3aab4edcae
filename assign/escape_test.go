package assign

import "testing"

func TestOthersAreToldOnlyAProgramsName(t *testing.T) {
	for want, args := range map[string][]string{
		"python":   {"/usr/bin/env", "KEY=secret", "/opt/bin/python", "train.py"},
		"torchrun": ShellArgs(`cd "my dir" && KEY='a secret' torchrun x`),
		"bash":     {"bash", "train.sh"},
	} {
		if got := programName(args); got != want {
			t.Errorf("%q is called %q, want %q", args, got, want)
		}
	}
}

func TestServersAreSpottedOnlyAsCommands(t *testing.T) {
	for line, want := range map[string]bool{"prepare && sudo docker run x": true, "screen -dm x": true, "timeout 1h nice -n 10 docker run x": true, "echo 'a; tmux'": false, "python docker": false} {
		if got := escapeWarning(ShellArgs(line)) != ""; got != want {
			t.Errorf("%q is warned of: %v", line, got)
		}
	}
}
