package semantics

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"symfuzz/internal/expr"
	"symfuzz/internal/testprog"
	"symfuzz/internal/vm"
)

// scenarios runs testdata/events.c. Its first input byte is left concrete.
type scenarios struct {
	*testing.T
	tracer *Tracer
}

func (s scenarios) run(input string) *recorder {
	s.Helper()
	r := (&recorder{tracked: func(offset int) bool { return offset > 0 }}).run(s, s.tracer, []byte(input))
	if result := s.tracer.m.Result(); result.End != vm.Exited || s.tracer.Stats().Mismatches > 0 {
		s.Fatalf("%q ended as %+v, and lost %+v", input, result, r.losses)
	}
	return r
}

// flipsLast checks that the other input follows the recorded path up to its last branch, and not through it.
func (r *recorder) flipsLast(t *testing.T, other string) {
	t.Helper()
	if len(r.branches) == 0 {
		t.Fatal("no branch")
	}
	last := r.branches[len(r.branches)-1].Cond
	for _, cond := range r.path {
		if (cond.Eval([]byte(other)) == 0) != (cond == last) {
			t.Errorf("under %q, %v is %d", other, cond, cond.Eval([]byte(other)))
		}
	}
}

func only[T any](s scenarios, events []T) T {
	s.Helper()
	if len(events) != 1 {
		s.Fatalf("want one event, got %+v", events)
	}
	return events[0]
}

func (s scenarios) interpretedAtMost(steps uint64) {
	s.Helper()
	if got := s.tracer.Stats().Steps; got > steps {
		s.Errorf("interpreted %d instructions, want at most %d", got, steps)
	}
}

var scenarioTests = map[string]func(scenarios){
	"compare and jump give a plain comparison": func(s scenarios) {
		r := s.run("b1...2...")
		if b := only(s, r.branches); b.Cond.Op() != expr.OpSlt || b.Cond.Arg(0).Value() != 0x2e2e2e31 || b.Taken == b.Untaken {
			s.Errorf("got %+v", b)
		}
	},
	"a jump table gives its other targets": func(s scenarios) {
		r := s.run("j\x0a\x00")
		jump, want := only(s, r.jumps), []uint64{}
		for c := range byte(5) {
			want = append(want, only(s, s.run(string([]byte{'j', 11 + c, 0})).jumps).Taken)
			if got := jump.Target.Eval([]byte{'j', 11 + c, 0}); got != want[c] {
				s.Errorf("case %d: target %#x, want %#x", 11+c, got, want[c])
			}
		}
		if slices.Sort(want); !slices.Equal(jump.Others, want) {
			s.Errorf("others %#x, want %#x", jump.Others, want)
		}
	},
	"a divisor is reported": func(s scenarios) {
		if d := only(s, s.run("d1").divisions); d.Divisor.Eval([]byte("d\x07")) != 0 || d.Divisor.Value() != '1'-7 {
			s.Errorf("got %+v", d)
		}
	},
	"a heap table ends with its object": func(s scenarios) {
		r := s.run("h\x02")
		if a := only(s, r.accesses); a.Write || a.Addr.Eval([]byte("h\x09"))-a.Addr.Value() != 7 {
			s.Errorf("got %+v", a)
		}
		if only(s, r.assumptions).Kind != InTable || !r.admits([]byte("h\x07")) || r.admits([]byte("h\x08")) {
			s.Errorf("got %+v", r.assumptions)
		}
	},
	"a store is reported and pinned": func(s scenarios) {
		r := s.run("w\x02")
		if a, pin := only(s, r.accesses), only(s, r.assumptions); !a.Write || pin.Pinned != a.Addr || r.admits([]byte("w\x03")) {
			s.Errorf("got %+v and %+v", a, pin)
		}
	},
	"an object keeps its size's term": func(s scenarios) {
		r := s.run("m\x02")
		i := slices.IndexFunc(r.accesses, func(e Access) bool { return e.Function == "memset" })
		if i < 0 {
			s.Fatalf("memset is not among %+v", r.accesses)
		}
		if size, ok := s.tracer.ObjectSize(r.accesses[i].Addr.Value()); !ok || size.Eval([]byte("m\x05")) != 20 || len(r.path) > 0 {
			s.Errorf("got %v, path %v", size, r.path)
		}
	},
	"output adds no constraint and costs little": func(s scenarios) {
		if r := s.run("psome text to print"); len(r.path)+len(r.losses) > 0 {
			s.Errorf("path %v, lost %+v", r.path, r.losses)
		}
		s.interpretedAtMost(200)
	},
	"a register outlives a call that runs translated": func(s scenarios) {
		s.run("c\x01").flipsLast(s.T, "c\x07")
		s.interpretedAtMost(100)
	},
	"a register outlives a loop that runs translated": func(s scenarios) {
		s.run("l\x01").flipsLast(s.T, "l\x07")
		s.interpretedAtMost(changeAfter + 100)
		s.run("l\x02").flipsLast(s.T, "l\x07")
		s.interpretedAtMost(planAfter + 100)
	},
	"terms pass between threads and past a signal": func(s scenarios) { s.run("t11").flipsLast(s.T, "t\x04\x05") },
	"strlen reads as far as the input says": func(s scenarios) {
		if a := only(s, s.run("ua\x00bc").accesses); a.Size.Value() != 2 || a.Size.Eval([]byte("uabcd")) <= 4 {
			s.Errorf("got %+v", a)
		}
	},
	"a system call's length is pinned": func(s scenarios) {
		r := s.run("r\x03abcd")
		if pin := only(s, r.assumptions); pin.Covers != (Range{2, 3}) || !only(s, r.accesses).Write {
			s.Errorf("got %+v and %+v", pin, r.accesses)
		}
		only(s, r.branches)
		r.flipsLast(s.T, "r\x03axcd")
	},
	"a seek is pinned": func(s scenarios) {
		r := s.run("e\x03abcd")
		only(s, r.assumptions)
		r.flipsLast(s.T, "e\x03axcd")
	},
	"a term that the CPU contradicts is dropped and reported": func(s scenarios) {
		r := (&recorder{tracked: func(offset int) bool { return offset > 0 }}).run(s, s.tracer, []byte("f\x01"))
		if only(s, r.losses); s.tracer.Stats().Mismatches != 1 || len(r.path) > 0 {
			s.Errorf("path %v, lost %+v", r.path, r.losses)
		}
	},
	"tracing goes on after longjmp": func(s scenarios) { s.run("o11").flipsLast(s.T, "o1\x07") },
	"an instruction with no model is reported": func(s scenarios) {
		if loss := only(s, s.run("x1").losses); !strings.HasPrefix(loss.What, "fi") {
			s.Errorf("got %+v", loss)
		}
	},
	"a string can be made equal to a longer one": func(s scenarios) {
		r := s.run("sab\x00.....")
		only(s, r.path)
		r.flipsLast(s.T, "slonger\x00.")
	},
	"a length tells what it measured": func(s scenarios) {
		r := s.run("F\x03abcd")
		if pin := only(s, r.assumptions); pin.Kind != PinLength || pin.Covers != (Range{2, 3}) {
			s.Errorf("got %+v", pin)
		}
		if a := only(s, r.accesses); a.Function != "fread" || a.Size.Eval([]byte("F\x20")) != 0x20 {
			s.Errorf("got %+v", a)
		}
		only(s, r.branches)
		r.flipsLast(s.T, "F\x03abcx")
	},
	"a read that asks for far more than the input has costs no more for that": func(s scenarios) {
		if pin := only(s, s.run("B\x10abc").assumptions); pin.Covers.Len > 0 || s.tracer.memory.loaded > 1<<10 {
			s.Errorf("got %+v, after loading %d bytes", pin, s.tracer.memory.loaded)
		}
	},
	"a keyword of another length is offered": func(s scenarios) {
		const input = "K  key rest\n"
		if got := only(s, s.run(input).keywords).Apply([]byte(input)); string(got) != "K  keyword rest\n" {
			s.Errorf("got %q", got)
		}
	},
	"a number can be padded to grow": func(s scenarios) {
		const input = "N 42\n"
		short := s.run(input)
		only(s, short.branches)
		padded := only(s, short.numbers).Pad([]byte(input), 7, true)
		if string(padded) != "N +0000042\n" {
			s.Fatalf("got %q", padded)
		}
		r := s.run(string(padded))
		only(s, r.branches)
		r.flipsLast(s.T, "N -0123456\n")
		if again := only(s, r.numbers).Pad(padded, 7, true); again != nil {
			s.Errorf("padded twice, to %q", again)
		}
	},
	"scanf gives terms, and a choice where it fails": func(s scenarios) {
		r := s.run("S12,34\n")
		only(s, r.branches)
		r.flipsLast(s.T, "S45,ff\n")
		s.run("S12;34\n").flipsLast(s.T, "S12,34\n")
	},
	"mapped input is symbolic": func(s scenarios) { s.run("Ma").flipsLast(s.T, "Mz") },
	"the listener can forget and stop": func(s scenarios) {
		churn := address(s, s.tracer, "churn")
		s.tracer.SetBreakpoint(churn)
		defer s.tracer.ClearBreakpoint(churn)
		input := []byte("c\x01")
		r := &recorder{tracked: func(offset int) bool { return offset > 0 }, atBreakpoint: s.tracer.Forget}
		if r.run(s, s.tracer, input); len(r.path) > 0 {
			s.Errorf("after Forget, the path is %v", r.path)
		}
		r.atBreakpoint = s.tracer.Stop
		if !s.tracer.Run(r.builder, input, r) || s.tracer.cpu.RIP != churn {
			s.Errorf("did not stop at %#x", churn)
		}
	},
}

func TestScenarios(t *testing.T) {
	testprog.Slow(t)
	for _, build := range []string{"gcc -O0", "gcc -O2", "clang -O0", "clang -O2", "gcc -O2 -static"} {
		t.Run(build, func(t *testing.T) {
			words := strings.Fields(build)
			tracer := newTracer(t, testprog.BuildWith(t, words[0], "testdata/events.c", append(words[1:], "-pthread")...))
			for name, test := range scenarioTests {
				t.Run(name, func(t *testing.T) { test(scenarios{t, tracer}) })
			}
		})
	}
}

func TestStreamsAndExceptions(t *testing.T) {
	testprog.Slow(t)
	tracer := newTracer(t, testprog.Build(t, "testdata/streams.cc", "-O3"))
	line := strings.Repeat("a", 40) + "\n"
	r := new(recorder).run(t, tracer, []byte(line))
	if len(r.losses) > 0 {
		t.Errorf("lost %+v", r.losses)
	}
	r.flipsLast(t, line[:3]+"c"+line[4:38]+"d"+line[39:])
}

func TestScanfAsTheFirstRead(t *testing.T) {
	const source = "#include <stdio.h>\nint main(void) { int x; if (scanf(\"%d\", &x) == 1 && x == 57) puts(\"hit\"); }"
	r := new(recorder).run(t, newTracer(t, testprog.Build(t, testprog.Source(t, "first.c", source))), []byte("12"))
	only(scenarios{T: t}, r.branches)
	r.flipsLast(t, "57")
}

func TestExtractors(t *testing.T) {
	testprog.Slow(t)
	const input = "-12 1f key 10.25\n"
	r := new(recorder).run(t, newTracer(t, testprog.Build(t, "testdata/extract.cc", "-O2")), []byte(input))
	if len(r.numbers) != 3 || r.numbers[1].Base != 16 || r.numbers[0].Function != "std::num_get::do_get" || len(r.losses) > 0 {
		t.Errorf("numbers %+v, lost %+v", r.numbers, r.losses)
	}
	if got := only(scenarios{T: t}, r.keywords).Apply([]byte(input)); string(got) != "-12 1f longer 10.25\n" {
		t.Errorf("got %q", got)
	}
	r.flipsLast(t, "+05 5a key 05.50\n")
}

// BenchmarkConcreteCode runs a loop that touches no symbolic byte: with no tracer, with symbolic
// input in memory, and with a symbolic register held across a call of the loop and across the loop itself.
func BenchmarkConcreteCode(b *testing.B) {
	tracer := newTracer(b, testprog.Build(b, "testdata/events.c", "-O2"))
	input := func(kind string) []byte { return append([]byte(kind), bytes.Repeat([]byte{1}, 63)...) }
	b.Run("untraced", func(b *testing.B) {
		for b.Loop() {
			tracer.m.Run(input("n"))
		}
	})
	for _, c := range [][2]string{{"symbolic memory", "n"}, {"register across call", "c"}, {"register across loop", "l"}} {
		b.Run(c[0], func(b *testing.B) {
			builder := expr.NewBuilder(nil)
			for data := input(c[1]); b.Loop(); {
				builder.Reset(data)
				tracer.Run(builder, data, Ignore{})
			}
			b.ReportMetric(float64(tracer.Stats().Steps), "interpreted/op")
		})
	}
}
