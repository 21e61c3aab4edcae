package cli

import "runtime/debug"

// release is set by the linker in a release build.
var release string

// version goes by what the build recorded, and claims nothing more.
func version() string {
	if release != "" {
		return release
	}
	if build, known := debug.ReadBuildInfo(); known && build.Main.Version != "" && build.Main.Version != "(devel)" {
		return build.Main.Version
	}
	return "(a development build of unknown version)"
}
