package nvidia

import (
	"fmt"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"gputop/model"
	"gputop/probe/internal/source"
)

// ask makes a call if the driver has any of its symbols.
func ask[T any](call func() (T, nvml.Return), symbols ...string) (T, nvml.Return) {
	if !has(symbols...) {
		var nothing T
		return nothing, nvml.ERROR_FUNCTION_NOT_FOUND
	}
	return call()
}

// optional is ask for a reading whose failure only makes it unknown.
func optional[T any](call func() (T, nvml.Return), symbols ...string) model.Optional[T] {
	if value, code := ask(call, symbols...); code == nvml.SUCCESS {
		return model.Known(value)
	}
	return model.Optional[T]{}
}

// number is optional for a reading of any integer type.
func number[T ~int | ~int32 | ~uint32](call func() (T, nvml.Return), symbols ...string) model.Optional[int] {
	return convert(optional(call, symbols...), func(value T) int { return int(value) })
}

func convert[From, To any](from model.Optional[From], to func(From) To) model.Optional[To] {
	if value, known := from.Get(); known {
		return model.Known(to(value))
	}
	return model.Optional[To]{}
}

// with fixes the argument of a call.
func with[A, T any](call func(A) (T, nvml.Return), argument A) func() (T, nvml.Return) {
	return func() (T, nvml.Return) { return call(argument) }
}

// first drops the second result of a call.
func first[T, U any](call func() (T, U, nvml.Return)) func() (T, nvml.Return) {
	return func() (T, nvml.Return) {
		value, _, code := call()
		return value, code
	}
}

func isAbsent(code nvml.Return) bool {
	return code == nvml.ERROR_NOT_SUPPORTED || code == nvml.ERROR_FUNCTION_NOT_FOUND
}

// isLost reports a code that a card gives once it has fallen off the bus.
func isLost(code nvml.Return) bool {
	return code == nvml.ERROR_GPU_IS_LOST || code == nvml.ERROR_UNKNOWN || code == nvml.ERROR_RESET_REQUIRED
}

// describe puts a code into words without nvmlErrorString, which may be missing.
func describe(code nvml.Return) string {
	words := map[nvml.Return]string{
		nvml.ERROR_UNINITIALIZED:      "not initialised",
		nvml.ERROR_INVALID_ARGUMENT:   "invalid argument",
		nvml.ERROR_NOT_SUPPORTED:      "not supported",
		nvml.ERROR_NO_PERMISSION:      "no permission",
		nvml.ERROR_INSUFFICIENT_POWER: "power cables not attached",
		nvml.ERROR_IRQ_ISSUE:          "interrupt trouble",
		nvml.ERROR_FUNCTION_NOT_FOUND: "function not found",
		nvml.ERROR_GPU_IS_LOST:        "GPU is lost",
		nvml.ERROR_RESET_REQUIRED:     "reset required",
		nvml.ERROR_OPERATING_SYSTEM:   "blocked by the operating system",
		nvml.ERROR_UNKNOWN:            "unknown error",
	}[code]
	if words == "" {
		return fmt.Sprintf("NVML error %d", int32(code))
	}
	return fmt.Sprintf("NVML error %d, %s", int32(code), words)
}

func startError(code nvml.Return) error {
	switch code {
	case nvml.ERROR_DRIVER_NOT_LOADED:
		return &source.DriverError{
			Cause:  "the NVIDIA driver is not loaded",
			Remedy: "Ask the administrator to load it (`modprobe nvidia`), or to rebuild it if the kernel was upgraded. `dmesg` says why it failed.",
			Absent: true,
		}
	case nvml.ERROR_GPU_NOT_FOUND:
		return &source.DriverError{
			Cause:  "the NVIDIA driver found no GPU",
			Remedy: "See whether `lspci` lists one, and what `dmesg` says of it. To try gputop without a GPU, run `gputop --demo`.",
			Absent: true,
		}
	case nvml.ERROR_LIB_RM_VERSION_MISMATCH:
		return &source.DriverError{
			Cause:  "driver/library version mismatch: the NVIDIA library was upgraded, but the old kernel module is still running",
			Remedy: "Ask the administrator to reboot, or to reload the nvidia modules.",
		}
	case nvml.ERROR_NO_PERMISSION, nvml.ERROR_OPERATING_SYSTEM:
		return &source.DriverError{
			Cause:  "no permission to use the NVIDIA driver",
			Remedy: "See who may open the files in `ls -l /dev/nvidia*`, and ask to join that group (often video). On a Slurm node, start a job with GPUs.",
		}
	}
	return &source.DriverError{
		Cause:  "the NVIDIA driver did not start (" + describe(code) + ")",
		Remedy: "See whether `nvidia-smi` works. A container that has lost its GPUs gets them back when it is restarted.",
	}
}

func faultFor(code nvml.Return) *model.Fault {
	if code == nvml.ERROR_NO_PERMISSION || code == nvml.ERROR_OPERATING_SYSTEM {
		return &model.Fault{Kind: model.FaultForbidden, Certainty: model.Proven, Cause: "no permission to open it"}
	}
	fault := &model.Fault{Kind: model.FaultLost, Certainty: model.Proven, Cause: "lost: the driver cannot reach it (" + describe(code) + ")"}
	if code == nvml.ERROR_INSUFFICIENT_POWER {
		fault.Remedy = "Ask the administrator to check the power cables of every card: the driver gives this answer if any is loose."
	}
	return fault
}
