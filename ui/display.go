package ui

import (
	"io"
	"os"
	"os/exec"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"

	"gputop/themes"
	"gputop/ui/internal/canvas"
	"gputop/ui/internal/terminal"
)

const beatInterval = 500 * time.Millisecond

// terminalChanged reports a new size, or that the process was stopped and continued.
type terminalChanged struct{ continued bool }

// display is the Bubble Tea model that ties an app to a real terminal.
type display struct {
	app           *app
	tty           *terminal.Terminal
	painter       *terminal.Painter
	canvas        canvas.Canvas
	width, height int
	beating       bool
}

func newDisplay(tty *terminal.Terminal, colors colorprofile.Profile, options Options) *display {
	d := &display{tty: tty, painter: terminal.NewPainter(options.Theme, colors)}
	d.app = newApp(options, d, time.Now)
	d.app.host.directory, _ = os.Getwd() // Without it the launch dialog just shows none.
	d.app.host.home = os.Getenv("HOME")
	d.canvas.ASCII = options.ASCII
	d.Repaint()
	return d
}

// Init draws before anything is known.
func (d *display) Init() tea.Cmd { return d.paint() }

// Update passes a message on and paints what it changed.
func (d *display) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case terminalChanged:
		if msg.continued {
			d.tty.Reclaim()
		}
		d.Repaint()
	case beat:
		d.beating = false
	}
	if !d.app.update(msg) {
		if _, changed := msg.(terminalChanged); !changed {
			return d, nil
		}
	}
	return d, d.paint()
}

// View is empty: package terminal says why Bubble Tea's renderer is off.
func (d *display) View() tea.View { return tea.View{} }

func (d *display) paint() tea.Cmd {
	d.app.look.shadedCursor = d.painter.Has(themes.Selection)
	d.app.draw(d.canvas.Reset(d.width, d.height))
	d.tty.Show(d.painter.Paint(&d.canvas), d.app.wantsMouse())

	commands := d.app.takeCommands()
	for i, command := range commands {
		commands[i] = d.guarded(command)
	}
	if !d.beating && d.app.needsBeat() {
		d.beating = true
		commands = append(commands, tea.Tick(beatInterval, func(time.Time) tea.Msg { return beat{} }))
	}
	return tea.Batch(commands...)
}

// guarded gives the terminal back before a panic in the command is printed.
func (d *display) guarded(command tea.Cmd) tea.Cmd {
	return func() tea.Msg {
		returned := false
		defer func() {
			if !returned {
				d.tty.Close()
			}
		}()
		msg := command()
		returned = true
		return msg
	}
}

func (d *display) Copy(text string) { d.tty.Copy(text) }

func (d *display) SetTheme(theme themes.Theme) { d.painter.SetTheme(theme) }

func (d *display) Repaint() {
	d.width, d.height = d.tty.Size()
	d.painter.Forget()
}

func (d *display) Suspend(then func(error) result) tea.Cmd { return d.lend(d.tty.Suspend, then) }

func (d *display) Shell(shell *exec.Cmd, greeting string, then func(error) result) tea.Cmd {
	return d.lend(func() error { return d.tty.Run(shell, greeting) }, then)
}

// lend has Bubble Tea stop reading keys while use runs.
func (d *display) lend(use func() error, then func(error) result) tea.Cmd {
	return tea.Exec(loan(func() error {
		defer d.Repaint()
		return use()
	}), func(err error) tea.Msg { return then(err) })
}

// loan is a tea.ExecCommand that sets up its own streams.
type loan func() error

func (l loan) Run() error        { return l() }
func (loan) SetStdin(io.Reader)  {}
func (loan) SetStdout(io.Writer) {}
func (loan) SetStderr(io.Writer) {}
