package cli

import (
	"io"
	"os"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"
	"golang.org/x/sys/unix"

	"symfuzz/internal/campaign"
	"symfuzz/internal/report"
	"symfuzz/internal/store"
)

// framesPerSecond is low because the figures change once a second, and each frame takes time from the workers.
const framesPerSecond = 10

// display is a campaign's listener. It prints events as lines, and on a terminal keeps the campaign's
// state drawn below them.
//
// It reads no input, asks the terminal nothing and leaves its mode alone. So Ctrl-C stays a signal,
// and a process that dies leaves the terminal usable. Drawing begins with the first report of
// progress, so a campaign that ends within a second pays nothing for it.
type display struct {
	report.Log
	terminal *os.File // nil if plain lines are wanted

	program *tea.Program // nil until drawing begins
	ended   chan struct{}
	size    tea.WindowSizeMsg // as last sent
}

func newDisplay(out io.Writer) *display {
	d := &display{Log: report.Log{Out: out}}
	if file, ok := out.(*os.File); ok && os.Getenv("TERM") != "dumb" && os.Getenv("TERM") != "" {
		if _, ok := terminalSize(file); ok {
			d.terminal = file
		}
	}
	return d
}

// terminalSize reports false for anything but a terminal that knows its size.
func terminalSize(file *os.File) (tea.WindowSizeMsg, bool) {
	size, err := unix.IoctlGetWinsize(int(file.Fd()), unix.TIOCGWINSZ)
	if err != nil || size.Col == 0 || size.Row == 0 {
		return tea.WindowSizeMsg{}, false
	}
	return tea.WindowSizeMsg{Width: int(size.Col), Height: int(size.Row)}, true
}

// colourProfile follows no-color.org, by which any value of NO_COLOR counts.
func colourProfile(out io.Writer) colorprofile.Profile {
	if file, ok := out.(*os.File); ok && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb" {
		if _, ok := terminalSize(file); ok {
			return colorprofile.ANSI
		}
	}
	return colorprofile.NoTTY
}

// Progress draws the state, or else prints a line.
func (d *display) Progress(status campaign.Status) {
	if d.terminal == nil {
		d.Log.Progress(status)
		return
	}
	if d.program == nil {
		d.begin()
	}
	// SIGWINCH goes only to the terminal's foreground processes, so the size is asked for each time.
	// Bubble Tea answers a size by erasing its drawing, which some terminals keep in their history.
	if size, ok := terminalSize(d.terminal); ok && size != d.size {
		d.size = size
		d.program.Send(size)
	}
	d.program.Send(store.Instance{Name: "SymFuzz", Running: true, Summary: status.Summary})
}

func (d *display) begin() {
	d.program = tea.NewProgram(screen{}, tea.WithOutput(d.terminal), tea.WithInput(nil), tea.WithoutSignalHandler(),
		tea.WithFPS(framesPerSecond), tea.WithColorProfile(max(colourProfile(d.terminal), colorprofile.ASCII)))
	d.Out, d.ended = above{d.program}, make(chan struct{})
	go func() {
		defer close(d.ended)
		if _, err := d.program.Run(); err != nil {
			(&report.Log{Out: d.terminal}).Note("the display failed, and `symfuzz status` shows the campaign: " + err.Error())
		}
	}()
}

// close removes the drawing, and leaves the lines.
func (d *display) close() {
	if d.program != nil {
		d.program.Send(store.Instance{})
		d.program.Quit()
		<-d.ended
	}
}

// above writes whole lines above the drawing.
type above struct{ program *tea.Program }

func (a above) Write(line []byte) (int, error) {
	a.program.Send(tea.Println(strings.TrimSuffix(string(line), "\n"))())
	return len(line), nil
}

// screen is the Bubble Tea model. Its messages are the terminal's size and the state to draw.
type screen struct {
	size  tea.WindowSizeMsg
	state store.Instance
}

func (screen) Init() tea.Cmd { return nil }

func (s screen) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		s.size = msg
	case store.Instance:
		s.state = msg
	}
	return s, nil
}

func (s screen) View() tea.View {
	view := tea.View{DisableBracketedPasteMode: true}
	if s.state.Running {
		const margins = 3 // a blank line on each side, and one of the lines above
		view.SetContent("\n" + report.Screen(s.state, s.size.Width-1, max(s.size.Height-margins, 1)) + "\n")
	}
	return view
}
