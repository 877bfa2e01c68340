package vm

import (
	"encoding/binary"

	"symfuzz/internal/program"
	"symfuzz/internal/x86"
)

// fillParameters gives a function that has no harness its arguments.
func (m *Machine) fillParameters(call *program.Call) {
	var data, size uint64
	if m.inputs = m.inputs[:0]; call.Takes(program.Data) {
		data, size = m.placeInput(0)
	} else if call.Takes(program.Text) {
		data, size = m.placeInput(1)
	}
	stream := m.regs.GPR[x86.RAX] // from the driver's call of fdopen
	word := func(value uint64) uint64 {
		return m.placeBytes(binary.LittleEndian.AppendUint64(nil, value), pointerSize)
	}
	for i, p := range call.InRegisters() {
		var value uint64
		switch p.Role {
		case program.Data, program.Text:
			value = data
		case program.Length:
			value = size
		case program.LengthPointer:
			value = word(size)
		case program.DataEnd:
			value = data + size
		case program.Stream:
			value = stream
		case program.Path:
			value = m.placeBytes([]byte(m.config.Input.Path), uint64(len(m.config.Input.Path)+1))
		case program.Room:
			value = m.placeBytes(nil, p.Size)
		case program.RoomLength:
			value = p.Size
		case program.RoomLengthPointer:
			value = word(p.Size)
		}
		m.regs.SetArg(i, value)
	}
	const floatArguments = 8
	for n := range floatArguments {
		m.regs.SetVector(n, [32]byte{})
	}
	m.regs.GPR[x86.RAX] = 0 // the count of those, for a variadic function
}
