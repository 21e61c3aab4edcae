version: "2"

run:
  build-tags: [integration, hardware, release]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    errcheck:
      exclude-functions:
        # A descriptor that was only read or locked has nothing to lose on closing.
        - golang.org/x/sys/unix.Close
        - (*os.Process).Release
  exclusions:
    presets: [std-error-handling]
    rules:
      # NVML's codes implement error, and a failed clean-up call leaves nothing to do.
      - path: probe/internal/nvidia/
        linters: [errcheck]
        source: (Free|Shutdown|RegisterEvents)\(
      # Nor is such a code ever nil.
      - path: probe/internal/nvidia/
        linters: [nilerr]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
