package jit

import (
	"encoding/hex"
	"testing"

	"symfuzz/internal/x86"
)

func decodeHex(t *testing.T, text string) *x86.Inst {
	t.Helper()
	code, _ := hex.DecodeString(text)
	inst, err := x86.Decode(code, 0x1000)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return &inst
}

// The expected bytes are GNU as's for the same text.
func TestEncodings(t *testing.T) {
	for _, test := range []struct {
		text, want string
		emit       func(a *asm)
	}{
		{"mov rcx, [r12]", "498b0c24", func(a *asm) { a.Load(8, x86.RCX, at(x86.R12, 0)) }},
		{"mov ecx, [r13]", "418b4d00", func(a *asm) { a.Load(4, x86.RCX, at(x86.R13, 0)) }},
		{"mov gs:[-8], r9", "654c890c25f8ffffff", func(a *asm) { a.Store(8, at(noReg, -8).inGS(), x86.R9) }},
		{"lea rsi, [rbx+r10*4+0x1000]", "4a8db49300100000", func(a *asm) { a.Lea(8, x86.RSI, at(x86.RBX, 0x1000).indexed(x86.R10, 4)) }},
		{"cmp word ptr gs:[rax*8+1], 0", "6566833cc50100000000", func(a *asm) { a.ALUImm(opCmp, 2, at(noReg, 1).indexed(x86.RAX, 8).inGS(), 0) }},
		{"movzx ecx, byte ptr [rsp-8]", "0fb64c24f8", func(a *asm) { a.LoadZX(1, x86.RCX, belowStack) }},
		{"mov qword ptr [rsp-8], 0", "48c74424f800000000", func(a *asm) { a.StoreImm(8, belowStack, 0) }},
		{"add rsp, gs:[0x10]", "654803242510000000", func(a *asm) { a.ALU(opAdd, 8, x86.RSP, at(noReg, 0x10).inGS()) }},
		{"push rdi", "57", func(a *asm) { a.Push(x86.RDI) }},
		{"pop r9", "4159", func(a *asm) { a.Pop(x86.R9) }},
		{"xor edi, r8d", "4431c7", func(a *asm) { a.Xor(4, Reg(x86.RDI), x86.R8) }},
		{"call [0x7ffd8]", "ff1425d8ff0700", func(a *asm) { a.CallTo(AtAddress(0x7ffd8)) }},
		{"add gs:[r8d+ecx*2], eax", "656741010448", func(a *asm) { a.Confined(decodeHex(t, "41010448")) }},
		{"cmp byte ptr gs:[esi], 7", "6567803e07", func(a *asm) { a.Rewritten(decodeHex(t, "64803c252800000007"), at(x86.RSI, 0).confined()) }},
		{"vpbroadcastd ymm0, gs:[0x2000]", "65c4e27d58042500200000", func(a *asm) { a.Rewritten(decodeHex(t, "c4e27d580510000000"), absolute(0x2000)) }},
	} {
		a := asm{code: make([]byte, x86.MaxLen)}
		test.emit(&a)
		if got := hex.EncodeToString(a.code[:a.pos]); got != test.want {
			t.Errorf("%s: got %s, want %s", test.text, got, test.want)
		}
	}
}

func TestSwitchLen(t *testing.T) {
	a := asm{code: make([]byte, 2*x86.MaxLen)}
	a.toMirror()
	a.fromMirror()
	if a.pos != 2*switchLen {
		t.Errorf("the two switches take %d bytes, want twice %d", a.pos, switchLen)
	}
}
