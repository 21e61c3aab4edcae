package cuda

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>

// list_uuids makes device queries only. None of them creates a context.
static int list_uuids(unsigned char *uuids, int room) {
	void *library = dlopen("libcuda.so.1", RTLD_LAZY);
	if (!library) return -1;
	int (*init)(unsigned) = dlsym(library, "cuInit");
	int (*get_count)(int *) = dlsym(library, "cuDeviceGetCount");
	int (*get)(int *, int) = dlsym(library, "cuDeviceGet");
	int (*get_uuid)(void *, int) = dlsym(library, "cuDeviceGetUuid_v2");
	if (!get_uuid) get_uuid = dlsym(library, "cuDeviceGetUuid");
	int count = 0;
	if (!init || !get_count || !get || !get_uuid || init(0) || get_count(&count) || count > room) return -1;
	for (int i = 0; i < count; i++) {
		int device;
		if (get(&device, i) || get_uuid(uuids + 16 * i, device)) return -1;
	}
	return count;
}
*/
import "C"

import (
	"fmt"
	"unsafe"
)

// listUUIDs returns what CUDA sees in this process, or nil when it does not say.
func listUUIDs() []string {
	const room, size = 256, 16
	raw := make([]byte, room*size)
	var uuids []string
	for i := range int(C.list_uuids((*C.uchar)(unsafe.Pointer(&raw[0])), room)) {
		u := raw[i*size : (i+1)*size]
		uuids = append(uuids, fmt.Sprintf("%x-%x-%x-%x-%x", u[:4], u[4:6], u[6:8], u[8:10], u[10:]))
	}
	return uuids
}
