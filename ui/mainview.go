package ui

import (
	"cmp"

	"gputop/ui/internal/canvas"
)

// leastProcessRows is what the process list gets before the devices scroll.
const leastProcessRows = 8

// mainView is the first page: devices, their history where there is room, and processes.
type mainView struct {
	devices     devicePane
	processes   processPane
	onProcesses bool
	// mostProcesses only grows, so that the panes stay put while processes come and go.
	mostProcesses int
}

func (m *mainView) focused() pane {
	if m.onProcesses {
		return &m.processes
	}
	return &m.devices
}

func (m *mainView) focus(onProcesses bool) {
	m.onProcesses = onProcesses
	m.processes.visited = m.processes.visited || onProcesses
}

func (m *mainView) draw(s *scene, r canvas.Region) {
	if !s.started() {
		_, inside := s.tabbedPanel(r, s.roomyChrome())
		paragraph(inside.Inset(min(inside.W/20, 2), min(inside.H/3, 1)), cmp.Or(sentence(s.frame.Waiting), "Reading the GPUs")+"…", muted)
		return
	}
	m.processes.refresh(s.snapshot)
	m.mostProcesses = max(m.mostProcesses, len(m.processes.rows), 2)
	const leastForBoth = 7
	if r.H < leastForBoth {
		m.devices.fit(r.H - 1)
		if m.onProcesses {
			m.processes.draw(s, r, bare)
		} else {
			m.devices.draw(s, r, bare)
		}
		return
	}

	// The banner's rows count as taken, so that a finding folds nothing.
	steady := s.screen.H - 2 - bannerRows(s.screen.H)
	if s.frame.Playback != nil {
		steady--
	}
	processRows := min(m.mostProcesses, leastProcessRows, r.H/2-2)
	m.devices.fit(steady - processRows - 2*bare.rows())
	deviceRows := max(len(m.devices.rows), 1)
	upper, lower := s.roomyChrome(), s.roomyChrome()
	for upper > bare && deviceRows+processRows+upper.rows()+lower.rows() > steady {
		if lower == ruled {
			lower = bare
		} else {
			upper, lower = upper-1, max(lower-1, bare)
		}
	}
	top, rest := r.SplitTop(min(deviceRows+upper.rows(), r.H-processRows-lower.rows()))
	m.devices.draw(s, top, upper)
	if lower != bare && !s.look.hideGraphs {
		spare := rest.H - lower.rows()
		// Graphs take what the processes leave, and a third of a tall screen at least.
		height := max(spare-max(m.mostProcesses, leastProcessRows), min(spare*2/5, spare-leastProcessRows))
		rest = drawHistory(s, rest, height, lower)
	}
	m.processes.draw(s, rest, lower)
}
