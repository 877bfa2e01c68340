package x86_test

import (
	"bufio"
	"bytes"
	"encoding/hex"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/arch/x86/x86asm"

	"symfuzz/internal/testprog"
	"symfuzz/internal/x86"
)

var (
	listingLine = regexp.MustCompile(`^ *([0-9a-f]+):\t([0-9a-f ]+)\t(.*)$`)
	operandSize = regexp.MustCompile(`\b([A-Z]+) PTR`)
	ripTarget   = regexp.MustCompile(`\[rip[^#]*# ([0-9a-f]+)`)
	jumpTarget  = regexp.MustCompile(`^(?:bnd )?(?:j[a-z]+|call) +([0-9a-f]+) `)
	bracketed   = regexp.MustCompile(`\[([^\]]*)\]`)
	sizeNames   = map[string]int{"BYTE": 1, "WORD": 2, "DWORD": 4, "QWORD": 8, "TBYTE": 10, "XMMWORD": 16, "OWORD": 16, "YMMWORD": 32}
)

// TestDecodeAgreesWithObjdump covers the C and maths libraries, which hold
// compiled code and assembly for x87, SSE, AVX2, FMA and BMI.
func TestDecodeAgreesWithObjdump(t *testing.T) {
	testprog.Slow(t)
	for _, name := range []string{"libc.so.6", "libm.so.6"} {
		path, err := exec.Command(testprog.Tool(t, "gcc"), "-print-file-name="+name).Output()
		if err != nil {
			t.Fatal(err)
		}
		listing, err := exec.Command(testprog.Tool(t, "objdump"), "-d", "-Mintel", "--insn-width=15", strings.TrimSpace(string(path))).Output()
		if err != nil {
			t.Fatal(err)
		}
		compared, wrong := 0, 0
		for lines := bufio.NewScanner(bytes.NewReader(listing)); lines.Scan() && wrong < 20; {
			fields := listingLine.FindStringSubmatch(lines.Text())
			if fields == nil {
				continue
			}
			addr, _ := strconv.ParseUint(fields[1], 16, 64)
			code, _ := hex.DecodeString(strings.ReplaceAll(fields[2], " ", ""))
			if outOfScope(code, fields[3]) {
				continue
			}
			compared++
			if problem := disagreement(code, addr, fields[3]); problem != "" {
				t.Errorf("%s: %s: %s", name, lines.Text(), problem)
				wrong++
			}
		}
		if compared < 50_000 && wrong == 0 {
			t.Errorf("%s: compared only %d instructions", name, compared)
		}
	}
}

// outOfScope matches what the machine never runs (AVX-512, FMA4, protection keys),
// and fwait, which objdump joins to the next instruction.
func outOfScope(code []byte, text string) bool {
	fma4 := len(code) > 3 && code[0] == 0xc4 && code[1]&0x1f == 3 && code[3] >= 0x5c && code[3] <= 0x7f && strings.HasPrefix(text, "vf")
	return code[0] == 0x62 || code[0] == 0x9b || fma4 || text[0] == 'k' || strings.Contains(text, "pkru")
}

func disagreement(code []byte, addr uint64, text string) string {
	inst, err := x86.Decode(append(code[:len(code):len(code)], 0xff, 0xff, 0xff, 0xff), addr)
	if err != nil {
		return err.Error()
	}
	if inst.Len != len(code) {
		return "length " + strconv.Itoa(inst.Len)
	}
	if want := jumpTarget.FindStringSubmatch(text); want != nil && strconv.FormatUint(inst.Target(), 16) != want[1] {
		return "jump target"
	}
	if _, ok := inst.Memory(); !ok {
		if _, isString := inst.StringSize(); strings.Contains(text, "[") && !isString && inst.Op != x86asm.NOP {
			return "no memory operand"
		}
		return ""
	}
	if want := operandSize.FindStringSubmatch(text); want != nil && inst.Access() != x86.NoAccess && inst.MemBytes != sizeNames[want[1]] {
		return "operand size " + strconv.Itoa(inst.MemBytes)
	}
	var regs x86.Regs
	for n := range regs.GPR {
		regs.GPR[n] = 1000003 * uint64(n+1) * uint64(n+1)
	}
	got := inst.Address(&regs)
	if want := ripTarget.FindStringSubmatch(text); want != nil {
		if strconv.FormatUint(got, 16) != want[1] {
			return "address relative to rip"
		}
	} else if want := bracketed.FindStringSubmatch(text); want != nil && !inst.HasPrefix(x86.PrefixAddrSize) && got != evaluate(want[1], &regs) {
		return "address"
	}
	return ""
}

// evaluate computes an address written like rax+rbx*4-0x10.
func evaluate(text string, regs *x86.Regs) (sum uint64) {
	for term := range strings.SplitSeq(strings.ReplaceAll(text, "-", "+-1*"), "+") {
		product := uint64(1)
		for factor := range strings.SplitSeq(term, "*") {
			value, _ := strconv.ParseInt(factor, 0, 64)
			for r := x86asm.RAX; r <= x86asm.R15; r++ {
				if strings.EqualFold(r.String(), factor) {
					value = int64(regs.Get(r))
				}
			}
			product *= uint64(value)
		}
		sum += product
	}
	return sum
}

func TestDecodeCorrections(t *testing.T) {
	for _, test := range []struct {
		code, mnemonic string
		memBytes       int
		access         x86.Access
	}{
		{"f30f1efa", "nop", 0, x86.NoAccess},
		{"f3480f1ec8", "nop", 0, x86.NoAccess},
		{"66480f38f607", "adcx", 8, x86.Read},
		{"f30f38f6c1", "adox", 4, x86.NoAccess},
		{"c5f877", "vzeroupper", 0, x86.NoAccess},
		{"db38", "fstp", 10, x86.Write},
		{"0fae00", "fxsave", 512, x86.Write},
		{"f348ab", "stosq", 8, x86.NoAccess},
		{"a20100000000000000", "mov", 1, x86.Write},
	} {
		code, _ := hex.DecodeString(test.code)
		inst, err := x86.Decode(code, 0)
		if err != nil || inst.Len != len(code) || inst.Mnemonic() != test.mnemonic || inst.MemBytes != test.memBytes || inst.Access() != test.access {
			t.Errorf("%s: got %s, length %d, %d bytes, access %d, error %v", test.code, inst.Mnemonic(), inst.Len, inst.MemBytes, inst.Access(), err)
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, seed := range []string{"488b0c2510000000", "c4e27d58051000000000", "f3a4", "66480f38f607", "62f17c4810400100"} {
		code, _ := hex.DecodeString(seed)
		f.Add(code)
	}
	f.Fuzz(func(t *testing.T, code []byte) {
		inst, err := x86.Decode(code, 0x1000)
		if err != nil {
			return
		}
		if !bytes.HasPrefix(code, inst.Bytes()) || inst.Len == 0 {
			t.Fatalf("decoded % x from % x", inst.Bytes(), code)
		}
		if again, err := x86.Decode(inst.Bytes(), 0x1000); err != nil || again.Inst != inst.Inst {
			t.Fatalf("% x decodes differently without the bytes after it", code)
		}
		inst.Flags()
		inst.Access()
		inst.Address(new(x86.Regs))
	})
}
