package vm

import (
	"slices"
	"strconv"
	"strings"

	"symfuzz/internal/program"
	"symfuzz/internal/vm/asan"
	"symfuzz/internal/vm/jit"
	"symfuzz/internal/vm/mem"
	"symfuzz/internal/x86"
)

// This file has the functions of AddressSanitizer's runtime that compilers call, and those that its headers offer to programs.

// defaultOptionsHook is the function by which a program sets its own ASAN_OPTIONS.
const defaultOptionsHook = "__asan_default_options"

var (
	// asanNeedless starts the names of the functions that have nothing to do in the machine.
	asanNeedless = strings.Fields(`__asan_version_mismatch_check __asan_unregister_ __asan_before_dynamic_init __asan_after_dynamic_init
		__asan_set_death_callback __asan_set_error_report_callback __asan_report_present __asan_update_allocation_context
		__sanitizer_set_ __sanitizer_syscall_ __sanitizer_ptr_ __sanitizer_start_switch_fiber __sanitizer_finish_switch_fiber
		__sanitizer_purge_allocator __sanitizer_sandbox_on_notify __lsan_do_ __lsan_register_root_region __lsan_unregister_root_region`)
	// asanStandalone starts the names of those that need nothing of the runtime, and run as they are.
	asanStandalone = strings.Fields(`__asan_check_ __sanitizer_unaligned_ __asan_default_ __lsan_default_ __lsan_is_turned_off`)
)

func hasAnyPrefix(name string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

func (m *Machine) placeASanFunction(name string, code program.Range, p patches) {
	if !hasAnyPrefix(name, "__asan_", "__lsan_", "__sanitizer_") || hasAnyPrefix(name, asanStandalone...) {
		return
	}
	if r, ok := accessReplacement(name); ok {
		m.addReplacement(code.Start, r)
		return
	}
	last := name[strings.LastIndexByte(name, '_')+1:]
	class, err := strconv.Atoi(last)
	isClass := err == nil && 0 <= class && class < asan.Classes
	run := asanFunctions[name]
	switch {
	case run != nil:
	case name == program.ASanInit:
		p.jump(code, m.initRoutine())
		return
	case strings.HasPrefix(name, "__asan_mem"):
		if number, ok := replacementNumber(last); ok {
			m.replace(code.Start, number)
		}
		return
	case strings.HasPrefix(name, "__asan_stack_malloc_") && isClass:
		p.jump(code, m.addRoutine(func(a *jit.Assembler, _ uint64) { m.asan.Stack.Malloc(a, class) }))
		return
	case strings.HasPrefix(name, "__asan_stack_free_") && isClass:
		p.jump(code, m.addRoutine(func(a *jit.Assembler, _ uint64) { m.asan.Stack.Free(a, class) }))
		return
	case hasAnyPrefix(name, asanNeedless...):
		p.skip(code)
		return
	case strings.HasPrefix(name, "__asan_set_shadow_"):
		value, _ := strconv.ParseUint(last, 16, 8)
		run = does(func(m *Machine, shadow, n, _ uint64) { m.space.FillASan(shadow-mem.ASanOffset, n, byte(value)) })
	default:
		run = does(func(m *Machine, _, _, _ uint64) {
			m.notice("the program calls " + name + ", which here does nothing and returns 0")
		})
	}
	m.addReplacement(code.Start, replacement{name: Func(name), run: run})
}

// initRoutine returns what stands in for __asan_init.
func (m *Machine) initRoutine() uint64 {
	configure := m.addHook(program.ASanInit, (*Machine).configureASan)
	return m.addRoutine(func(a *jit.Assembler, at uint64) {
		a.StoreImm(4, jit.Reg(x86.R11), int32(m.defaultOptions))
		if m.defaultOptions != 0 {
			keepingArguments(a)
		}
		a.Load(8, x86.RDI, jit.Reg(x86.R11))
		a.JmpFrom(at, configure)
	})
}

// does makes a replacement of a function that returns nothing.
func does(run func(m *Machine, a, b, c uint64)) func(m *Machine, a, b, c uint64) uint64 {
	return func(m *Machine, a, b, c uint64) uint64 { run(m, a, b, c); return 0 }
}

func truth(holds bool) uint64 {
	if holds {
		return 1
	}
	return 0
}

var asanFunctions = map[string]func(m *Machine, a, b, c uint64) uint64{
	"__asan_register_globals": does(func(m *Machine, first, n, _ uint64) {
		m.asan.RegisterGlobals(mem.Span{Addr: first, Size: n * asan.DescriptorSize})
	}),
	"__asan_register_elf_globals": does(func(m *Machine, done, start, end uint64) {
		if m.load(done, 1, origin{}) == 0 {
			m.store(done, 1, 1, origin{})
			m.asan.RegisterGlobals(mem.Span{Addr: start, Size: end - start})
		}
	}),

	"__asan_alloca_poison": does(func(m *Machine, addr, size, _ uint64) { m.asan.PoisonAlloca(addr, size) }),
	"__asan_allocas_unpoison": does(func(m *Machine, top, bottom, _ uint64) {
		if top != 0 && top <= bottom {
			m.space.ClearASan(top, (bottom-top)&^(mem.ASanGranule-1))
		}
	}),
	"__asan_poison_stack_memory":   does(func(m *Machine, addr, size, _ uint64) { m.poison(addr, size, asan.AfterScope) }),
	"__asan_unpoison_stack_memory": does(func(m *Machine, addr, size, _ uint64) { m.unpoison(addr, size) }),
	"__asan_handle_no_return":      does(func(m *Machine, _, _, _ uint64) { m.unpoisonCallers() }),

	"__asan_poison_memory_region": does(func(m *Machine, addr, size, _ uint64) {
		if !m.turnedOff("allow_user_poisoning") {
			m.poison(addr, size, asan.UserPoisoned)
		}
	}),
	"__asan_unpoison_memory_region":        does(func(m *Machine, addr, size, _ uint64) { m.unpoison(addr, size) }),
	"__asan_poison_intra_object_redzone":   does(func(m *Machine, addr, size, _ uint64) { m.poison(addr, size, asan.IntraObject) }),
	"__asan_unpoison_intra_object_redzone": does(func(m *Machine, addr, size, _ uint64) { m.unpoison(addr, size) }),
	"__asan_address_is_poisoned":           func(m *Machine, addr, _, _ uint64) uint64 { return truth(m.firstPoisoned(addr, 1) != 0) },
	"__asan_region_is_poisoned":            func(m *Machine, addr, size, _ uint64) uint64 { return m.firstPoisoned(addr, size) },

	"__asan_poison_cxx_array_cookie": does(func(m *Machine, addr, _, _ uint64) { m.poison(addr, pointerSize, asan.ArrayCookie) }),
	"__asan_load_cxx_array_cookie": func(m *Machine, addr, _, _ uint64) uint64 {
		if o, _ := m.Object(addr); o.Freed {
			return 0 // no destructor runs, so the error is the double free
		}
		count, _ := m.space.Load64(addr)
		return count
	},

	"__sanitizer_annotate_contiguous_container": does(func(m *Machine, _, end, oldEnd uint64) {
		m.moveContainerEnd(end, oldEnd, m.regs.Arg(3))
	}),
	"__sanitizer_annotate_double_ended_contiguous_container": does(func(m *Machine, start, end, _ uint64) {
		first, last := m.regs.Arg(4), m.regs.Arg(5)
		if m.unpoison(start, end-start); !m.turnedOff("detect_container_overflow") {
			m.poison(start, first-start, asan.ContainerOverflow)
			m.poison(last, end-last, asan.ContainerOverflow)
		}
	}),
	"__sanitizer_copy_contiguous_container_annotations": does(func(m *Machine, _, _, start uint64) { m.unpoison(start, m.regs.Arg(3)-start) }),
	"__sanitizer_verify_contiguous_container": func(m *Machine, start, middle, _ uint64) uint64 {
		return truth(m.firstPoisoned(start, middle-start) == 0)
	},
	"__sanitizer_verify_double_ended_contiguous_container": func(m *Machine, _, first, last uint64) uint64 {
		return truth(m.firstPoisoned(first, last-first) == 0)
	},

	"__sanitizer_get_allocated_size":           (*Machine).usableSize,
	"__sanitizer_get_estimated_allocated_size": func(_ *Machine, size, _, _ uint64) uint64 { return size },
	"__sanitizer_get_ownership": func(m *Machine, addr, _, _ uint64) uint64 {
		_, err := m.heap.Lookup(addr)
		return truth(err == nil)
	},

	"__lsan_ignore_object": does(func(m *Machine, addr, _, _ uint64) { m.asan.Ignored = append(m.asan.Ignored, addr) }),
	"__lsan_disable":       does(func(m *Machine, _, _, _ uint64) { m.asan.LeaksDisabled++ }),
	"__lsan_enable":        does(func(m *Machine, _, _, _ uint64) { m.asan.LeaksDisabled-- }),
}

// poison takes in the rest of the last granule where that is a heap object's redzone, as the sanitizer's own heap has it.
func (m *Machine) poison(addr, size uint64, why byte) {
	if _, ends := m.space.FindShadow(addr+size, 1, mem.Redzone); ends && size > 0 {
		size += -(addr + size) % mem.ASanGranule
	}
	m.asan.Poison(addr, size, why)
	m.charge(accessCost + min(size, mem.Limit)/mem.ASanGranule/bytesPerNanosecond)
}

func (m *Machine) unpoison(addr, size uint64) {
	m.asan.Unpoison(addr, size)
	m.charge(accessCost + min(size, mem.Limit)/mem.ASanGranule/bytesPerNanosecond)
}

// firstPoisoned returns the first byte of a range that either shadow forbids, or 0.
func (m *Machine) firstPoisoned(addr, size uint64) uint64 {
	bad, found := m.asan.FirstPoisoned(addr, size)
	if found {
		size = bad - addr
	} else {
		bad = 0
	}
	if earlier, found := m.space.FindShadow(addr, size, mem.Redzone|mem.Freed); found {
		return earlier
	}
	return bad
}

// moveContainerEnd follows the end of a vector's elements, given that of its storage.
func (m *Machine) moveContainerEnd(storageEnd, from, to uint64) {
	switch {
	case m.turnedOff("detect_container_overflow") || max(from, to) > storageEnd:
	case to < from:
		m.poison(to, from-to, asan.ContainerOverflow)
	default:
		m.unpoison(from, to-from)
	}
}

// unpoisonCallers takes the redzones out of the running thread's stack, whose frames a call is about to abandon.
func (m *Machine) unpoisonCallers() {
	sp := m.regs.GPR[x86.RSP]
	top := uint64(mem.StackTop)
	if sp < mem.StackTop-mem.StackSize {
		top = sp
		for frame := range m.cpu.Frames(sp) {
			top = frame.Slot
		}
	}
	m.space.ClearASan(sp, top-sp)
	m.charge(accessCost)
}

// enterContext takes the redzones out of the stack that swapcontext goes to, which may have had other frames before.
func (m *Machine) enterContext(_, context, _ uint64) uint64 {
	const stackAt, sizeAt = 16, 32 // in a ucontext_t
	stack, _ := m.space.Load64(context + stackAt)
	if size, _ := m.space.Load64(context + sizeAt); size <= mem.StackSize && stack < mem.Limit {
		m.space.ClearASan(stack, size)
	}
	return 0
}
