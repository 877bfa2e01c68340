package linux

import (
	"bytes"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"symfuzz/internal/vm/mem"
)

// Via is a way by which the input reaches the guest.
type Via uint8

// The ways.
const (
	ViaStdin Via = iota
	ViaFile
	ViaArgument
	ViaEnvironment
	ViaSocket
)

// Placeholder stands for the input in an argument.
const Placeholder = "@@"

// A Channel says how the input reaches the guest. The zero value is standard input.
type Channel struct {
	Via      Via
	Path     string // for ViaFile; it need not exist on the host
	Variable string // for ViaEnvironment
	// For ViaSocket, these narrow the choice unless they are zero. The network is "tcp", "udp" or "unix".
	Network string
	Port    uint16
}

// IsString reports whether the input lies in InputString.
func (c Channel) IsString() bool { return c.Via == ViaArgument || c.Via == ViaEnvironment }

// InputString is where an input lies that is an argument or a variable. It is inaccessible
// until RevealString, so that the caller can tell when the guest first looks at it.
var InputString = mem.Span{Addr: mem.StackTop - maxArgument, Size: maxArgument}

// MaxString is the longest such input, with the rest of its argument.
const MaxString = maxArgument - 1

// markInput finds the string that is to hold the input.
func (c *command) markInput(channel Channel) {
	switch channel.Via {
	case ViaArgument:
		i := 1 + slices.IndexFunc(c.args[1:], func(arg string) bool { return strings.Contains(arg, Placeholder) })
		c.prefix, _, _ = strings.Cut(c.args[i], Placeholder)
		c.holdsInput, c.inputFromEnd = true, len(c.args)-i+1+len(c.env)
	case ViaEnvironment:
		c.prefix = channel.Variable + "="
		c.env = slices.DeleteFunc(slices.Clone(c.env), func(entry string) bool { return strings.HasPrefix(entry, c.prefix) })
		c.env, c.holdsInput, c.inputFromEnd = append(c.env, c.prefix), true, 1
	}
}

// RevealString makes InputString accessible. That counts as the first look at the input.
func (k *Kernel) RevealString() error {
	k.looked = true
	return k.space.Protect(InputString.Addr, InputString.Size, mem.Read|mem.Write)
}

// PlaceString writes the input there, up to its first zero byte, and a suffix after it.
func (k *Kernel) PlaceString(suffix string) {
	text, _, _ := bytes.Cut(k.input[:min(len(k.input), MaxString-len(suffix))], []byte{0})
	to, _ := k.space.Writable(InputString.Addr, uint64(len(text)+len(suffix)))
	copy(to[copy(to, text):], suffix)
	k.host.InputRead(InputString.Addr, 0, len(text))
}

// Interests is what the guest has turned to before any look at its input.
type Interests struct {
	Stdin   bool     // it has read standard input, which was not the input
	Files   []string // that it has opened for reading, or tried to, outside the system's folders
	Sockets []Endpoint
}

// An Endpoint is a socket that could be given the input.
type Endpoint struct {
	Network string // as in Channel
	Port    uint16
	Text    string // as in "listens on tcp 127.0.0.1:80"
	Chosen  bool
}

// maxInterests bounds each list.
const maxInterests = 8

// Interests returns those so far.
func (k *Kernel) Interests() Interests { return k.interests }

var systemFolders = []string{"/usr/", "/lib", "/proc/", "/sys/", "/dev/", "/etc/ld.", "/etc/ssl/", "/etc/localtime", "/etc/nsswitch", "/etc/passwd", "/etc/group"}

func (k *Kernel) noteOpening(pathAddr uint64, n *inode) {
	raw, err := k.pathAt(pathAddr)
	path := string(raw)
	if err != 0 || !k.started || n != nil && !n.is(unix.S_IFREG) || n == k.fs.input || len(k.interests.Files) == maxInterests {
		return
	}
	if !slices.Contains(k.interests.Files, path) && !slices.ContainsFunc(systemFolders, func(folder string) bool { return strings.HasPrefix(path, folder) }) {
		k.interests.Files = append(k.interests.Files, path)
	}
}

func (k *Kernel) noteEndpoint(s *socket, chosen bool) {
	if k.looked {
		return
	}
	e, all := s.endpoint(), &k.interests.Sockets
	i := slices.IndexFunc(*all, func(old Endpoint) bool { return old.Text == e.Text })
	if i < 0 && (len(*all) < maxInterests || chosen) {
		i, *all = len(*all), append(*all, e)
	}
	if chosen {
		(*all)[i].Chosen = true
	}
}
