// Package same tells cheaply that nothing has changed.
package same

import "unsafe"

// Elements reports whether two slices hold the same bytes, and so the same values
// as long as what they point to is never changed. It covers fields that are added
// later, but may call equal values different, so use it only to skip work.
func Elements[T any](a, b []T) bool { return len(a) == len(b) && bytesOf(a) == bytesOf(b) }

func bytesOf[T any](elements []T) string {
	var element T
	return unsafe.String((*byte)(unsafe.Pointer(unsafe.SliceData(elements))), len(elements)*int(unsafe.Sizeof(element)))
}
