// Package gdbserver lets GDB move through one run, in both directions, by its remote protocol. Nothing can be changed, since each move back runs the program again.
package gdbserver

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"html"
	"io"
	"slices"
	"strconv"
	"strings"

	"symfuzz/internal/finding"
	"symfuzz/internal/program"
	"symfuzz/internal/report"
	"symfuzz/internal/timeline"
	"symfuzz/internal/vm"
	"symfuzz/internal/vm/linux"
)

// Config describes the run.
type Config struct {
	Machine vm.Config // of an Exact one
	Input   []byte
	// Examine returns the input's findings. It is called when GDB first lets the program run, since only then does GDB wait for long.
	Examine func() ([]*finding.Finding, error)
}

type server struct {
	*connection
	Config
	timeline *timeline.Timeline

	start, end uint64 // the first and the last time at which the run can stand
	examined   bool
	findings   []findingStop
	// printedUpTo keeps what the program prints from showing again, or while it is only run to get somewhere.
	printedUpTo uint64
	printing    bool

	lastStop          string
	selected, stepped int32 // the threads that GDB has chosen for registers and for steps, or 0
}

// Serve answers GDB until that ends the session.
func Serve(in io.Reader, out io.Writer, config Config) error {
	s := &server{connection: connect(in, out), Config: config, end: vm.Never}
	config.Machine.Stdout, config.Machine.Stderr = (*console)(s), (*console)(s)
	config.Machine.Dialogue = func(fromPeer bool, data []byte) { report.Message((*console)(s), fromPeer, data) }
	s.timeline = timeline.New(config.Machine)
	defer s.timeline.Close()
	s.timeline.SetInput(config.Input)
	if err := s.timeline.Seek(0); err != nil {
		return err
	}
	s.start, s.lastStop = s.timeline.Now(), s.stopReply(sigTrap, "")
	for packet := range s.packets {
		s.acknowledge()
		reply, err := s.answer(packet)
		if err != nil {
			s.print("symfuzz: " + report.EscapeLines(err.Error()) + "\n")
			s.send(fmt.Sprintf("X%02x", sigKill))
			return err
		}
		if packet != "k" {
			s.send(reply)
		}
		if s.err != nil || packet == "k" || strings.HasPrefix(packet, "vKill") || strings.HasPrefix(packet, "D") || strings.HasPrefix(reply, "W") {
			break
		}
	}
	return s.err
}

// console is where the program prints.
type console server

func (c *console) Write(text []byte) (int, error) {
	if c.printing && c.timeline.Now() >= c.printedUpTo {
		c.print(report.EscapeLines(string(text)))
	}
	return len(text), nil
}

const (
	done     = "OK"
	refused  = "E01"
	features = "QStartNoAckMode+;qXfer:features:read+;qXfer:auxv:read+;qXfer:exec-file:read+;qXfer:libraries-svr4:read+;" +
		"swbreak+;hwbreak+;ReverseStep+;ReverseContinue+;vContSupported+"
)

// answer gives the empty reply, which means "not supported", to what it does not know.
func (s *server) answer(packet string) (reply string, err error) {
	name, rest := packet, ""
	if end := strings.IndexAny(packet, ":;"); end >= 0 && strings.ContainsAny(packet[:1], "qQv") {
		name, rest = packet[:end], packet[end+1:]
	} else if packet != "" && !strings.ContainsAny(packet[:1], "qQvb") {
		name, rest = packet[:1], packet[1:]
	}
	switch name {
	case "qSupported":
		return fmt.Sprintf("PacketSize=%x;%s", maxPacket, features), nil
	case "QStartNoAckMode":
		s.noAcks = true
		return done, nil
	case "qXfer":
		return s.transfer(rest), nil
	case "?":
		return s.lastStop, nil
	case "qAttached":
		return "0", nil
	case "D", "vKill":
		return done, nil
	case "qC", "qfThreadInfo", "qsThreadInfo", "H", "T", "g":
		return s.answerOfThreads(name, rest), nil
	case "m":
		return s.readMemory(rest), nil
	case "G", "M", "P":
		return refused, nil
	case "Z", "z":
		return s.changePoint(name == "Z", rest), nil
	case "vCont?":
		return "vCont;c;C;s;S", nil
	case "vCont", "c", "C", "s", "S", "bc", "bs":
		s.lastStop, err = s.move(name, rest)
		s.selected = 0
		return s.lastStop, err
	}
	return "", nil
}

// threadID returns 0 for any thread or all of them.
func threadID(text string) int32 {
	id, _ := strconv.ParseInt(text, 16, 32)
	return int32(max(id, 0))
}

// thread returns the running one for the id 0.
func (s *server) thread(id int32) (linux.Thread, bool) {
	for t := range s.timeline.Machine().Threads() {
		if id == 0 || t.ID == id {
			return t, true
		}
	}
	return linux.Thread{}, false
}

func (s *server) running() int32 {
	t, _ := s.thread(0)
	return t.ID
}

func (s *server) answerOfThreads(name, rest string) string {
	switch name {
	case "qC":
		return fmt.Sprintf("QC%x", s.running())
	case "qfThreadInfo":
		var ids []string
		for t := range s.timeline.Machine().Threads() {
			ids = append(ids, fmt.Sprintf("%x", t.ID))
		}
		return "m" + strings.Join(ids, ",")
	case "qsThreadInfo":
		return "l"
	case "H":
		if id, forRegisters := strings.CutPrefix(rest, "g"); forRegisters {
			s.selected = threadID(id)
		} else {
			s.stepped = threadID(strings.TrimPrefix(rest, "c"))
		}
		return done
	case "T":
		if _, alive := s.thread(threadID(rest)); alive {
			return done
		}
	case "g":
		if t, alive := s.thread(s.selected); alive {
			return encodeRegisters(t.Regs)
		}
	}
	return refused
}

// readMemory may give less than is asked for, as the protocol allows.
func (s *server) readMemory(request string) string {
	if n := numbers(request, 2); n != nil {
		page := s.timeline.Machine().Memory().RestOfPage(n[0])
		if data := page[:min(uint64(len(page)), n[1])]; len(data) > 0 {
			return hex.EncodeToString(data)
		}
	}
	return refused
}

// changePoint inserts or removes a breakpoint or a watchpoint.
func (s *server) changePoint(insert bool, request string) string {
	const hardwareBreakpoint, write, read, access, mostWatched = 1, 2, 3, 4, 1 << 20
	n, t := numbers(request, 3), s.timeline
	switch {
	case n == nil || n[0] > access || n[2] > mostWatched:
		return refused
	case n[0] <= hardwareBreakpoint:
		t.Stops = withOrWithout(t.Stops, n[1], insert)
	default:
		t.Watchpoints = withOrWithout(t.Watchpoints, vm.Watchpoint{Addr: n[1], Size: n[2], Read: n[0] != write, Write: n[0] != read}, insert)
	}
	return done
}

func withOrWithout[T comparable](all []T, one T, with bool) []T {
	if all = slices.DeleteFunc(slices.Clone(all), func(each T) bool { return each == one }); with {
		all = append(all, one)
	}
	return all
}

// transfer answers a request for a part of an object, as in "features:read:target.xml:0,1000".
func (s *server) transfer(request string) string {
	const fields = 4
	parts := strings.Split(request, ":")
	if len(parts) != fields || parts[1] != "read" {
		return ""
	}
	var object string
	switch parts[0] {
	case "features":
		object = targetDescription()
	case "exec-file":
		object = s.Machine.Program.Main.Path
	case "auxv":
		object = s.auxiliaryVector()
	case "libraries-svr4":
		object = s.libraries()
	default:
		return ""
	}
	n := numbers(parts[3], 2)
	if n == nil {
		return refused
	}
	if object = object[min(n[0], uint64(len(object))):]; uint64(len(object)) > n[1] {
		return "m" + object[:n[1]]
	}
	return "l" + object
}

// auxiliaryVector has only the entries from which GDB learns where the program and its loader lie.
// The process's own would describe the loader as the program, where that runs a library.
func (s *server) auxiliaryVector() string {
	const atBase, atEntry = 7, 9
	var words []uint64
	for _, m := range s.timeline.Machine().Loaded() {
		if m.Module == s.Machine.Program.Main {
			words = append(words, atEntry, m.Bias+m.Entry)
		} else if isLoader(m.Module) {
			words = append(words, atBase, m.Bias)
		}
	}
	data, _ := binary.Append(nil, binary.LittleEndian, append(words, 0, 0))
	return string(data)
}

func isLoader(m *program.Module) bool { return m.Runtime() && strings.HasPrefix(m.Name, "ld-") }

func (s *server) libraries() string {
	text := `<library-list-svr4 version="1.0">`
	for _, m := range s.timeline.Machine().Loaded() {
		if m.Module != s.Machine.Program.Main {
			// GDB takes lm, the address of the loader's record, only to tell libraries apart.
			text += fmt.Sprintf(`<library name="%s" lm="%#x" l_addr="%#[2]x" l_ld="%#x" lmid="0x0"/>`, html.EscapeString(m.Path), m.Bias, m.Bias+m.Dynamic())
		}
	}
	return text + "</library-list-svr4>"
}
