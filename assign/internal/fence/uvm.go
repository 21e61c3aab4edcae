package fence

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

// LoadUVM does what the first CUDA program after a boot does for itself: it has
// NVIDIA's setuid helper load nvidia-uvm and make its device file. Inside a fence
// setuid has no effect, and Landlock refuses a file that appears later.
func LoadUVM(roots Roots) {
	if _, err := os.Stat(filepath.Join(roots.Dev, "nvidia-uvm")); !os.IsNotExist(err) {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	_ = exec.CommandContext(ctx, "nvidia-modprobe", "-u", "-c=0").Run() // If CUDA cannot start, the job says so.
}
