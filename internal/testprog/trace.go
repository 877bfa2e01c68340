package testprog

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"testing"
)

// Outside stands for any address that is not in the traced executable.
const Outside = 0

// Step is an instruction that the real CPU ran. Addresses are as objdump prints them.
type Step struct {
	Addr    uint64
	Callers []uint64 // return addresses, innermost first
}

// Trace single-steps a program natively from its entry point until it exits or gets a signal.
// A spell in other modules gives one step, at Outside.
func Trace(tb testing.TB, path string, stdin []byte, args ...string) []Step {
	tb.Helper()
	runtime.LockOSThread() // the kernel takes ptrace requests only from the thread that attached
	defer runtime.UnlockOSThread()
	input, err := os.Open(Source(tb, "stdin", string(stdin)))
	if err != nil {
		tb.Fatal(err)
	}
	defer input.Close()
	cmd := exec.Command(path, args...)
	cmd.Stdin, cmd.Env, cmd.SysProcAttr = input, []string{"LD_BIND_NOW=1"}, &syscall.SysProcAttr{Ptrace: true}
	if err := cmd.Start(); err != nil {
		tb.Fatal(err)
	}
	defer func() {
		_ = cmd.Process.Kill() // it may have exited already
		_ = cmd.Wait()
	}()
	t := tracer{tb: tb, pid: cmd.Process.Pid}
	t.wait()
	t.runToEntry(path)
	return t.run()
}

type tracer struct {
	tb              testing.TB
	pid             int
	bias, low, high uint64 // the load bias, and the bounds of the executable before it
}

func (t *tracer) check(err error) {
	if err != nil {
		t.tb.Fatalf("tracing: %v", err)
	}
}

// wait reports whether the program stopped for the tracer, rather than ending.
func (t *tracer) wait() bool {
	var status syscall.WaitStatus
	_, err := syscall.Wait4(t.pid, &status, 0, nil)
	t.check(err)
	return status.Stopped() && status.StopSignal() == syscall.SIGTRAP
}

func (t *tracer) runToEntry(path string) {
	const (
		atEntry = 9 // in the auxiliary vector
		int3    = 0xcc
	)
	file, err := elf.Open(path)
	t.check(err)
	defer file.Close()
	for _, p := range file.Progs {
		if p.Type == elf.PT_LOAD && p.Flags&elf.PF_X != 0 {
			t.low, t.high = p.Vaddr, p.Vaddr+p.Memsz
		}
	}
	auxv, err := os.ReadFile(fmt.Sprintf("/proc/%d/auxv", t.pid))
	t.check(err)
	var pair [2]uint64
	for r := bytes.NewReader(auxv); pair[0] != atEntry; {
		t.check(binary.Read(r, binary.LittleEndian, &pair))
	}
	entry := pair[1]
	t.bias = entry - file.Entry

	original := t.peek(entry)
	_, err = syscall.PtracePokeData(t.pid, uintptr(entry), []byte{int3})
	t.check(err)
	t.check(syscall.PtraceCont(t.pid, 0))
	t.wait()
	_, err = syscall.PtracePokeData(t.pid, uintptr(entry), []byte{byte(original)})
	t.check(err)
	regs := t.regs()
	regs.Rip = entry
	t.check(syscall.PtraceSetRegs(t.pid, &regs))
}

func (t *tracer) regs() (regs syscall.PtraceRegs) {
	t.check(syscall.PtraceGetRegs(t.pid, &regs))
	return regs
}

func (t *tracer) peek(addr uint64) uint64 {
	var word [8]byte
	_, err := syscall.PtracePeekData(t.pid, uintptr(addr), word[:])
	t.check(err)
	return binary.LittleEndian.Uint64(word[:])
}

func (t *tracer) fileAddress(addr uint64) uint64 {
	if addr -= t.bias; addr < t.low || addr >= t.high {
		return Outside
	}
	return addr
}

func (t *tracer) run() []Step {
	const maxInstruction = 15
	var steps []Step
	var callers, slots []uint64 // return addresses, and where each is on the stack
	for now := t.regs(); ; {
		if addr := t.fileAddress(now.Rip); addr != Outside || steps[len(steps)-1].Addr != Outside {
			steps = append(steps, Step{addr, callers})
		}
		t.check(syscall.PtraceSingleStep(t.pid))
		if !t.wait() {
			return steps
		}
		before := now
		now = t.regs()
		for len(slots) > 0 && slots[0] < now.Rsp {
			callers, slots = callers[1:], slots[1:]
		}
		// A call pushes an address just past itself, and goes elsewhere.
		if now.Rsp == before.Rsp-8 {
			if pushed := t.peek(now.Rsp); pushed-before.Rip-1 < maxInstruction && pushed != now.Rip {
				callers, slots = append([]uint64{t.fileAddress(pushed)}, callers...), append([]uint64{now.Rsp}, slots...)
			}
		}
	}
}
