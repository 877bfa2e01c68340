package cfg

import (
	"regexp"
	"strings"
)

// behaviour is what a function of the C or C++ runtime does to control flow. The runtime libraries
// are not analyzed: they are larger than most programs, and would add only paths that lead nowhere.
type behaviour uint8

const (
	neverReturns behaviour = 1 << iota
	throws                 // may leave by an exception or longjmp
	callsBack              // may call the program's functions before it returns
	callsLater             // registers a function that may then run at any time
	returnsTwice           // longjmp may come back to after the call
	virtualOnly            // what it calls is a virtual function of an argument, rather than an argument
	findsSymbols           // may give the address of any exported function
)

var behaviours = func() map[string]behaviour {
	table := map[string]behaviour{}
	for b, names := range map[behaviour]string{
		neverReturns: `exit _exit _Exit quick_exit abort err errx verr verrx __assert_fail __assert_perror_fail __stack_chk_fail
			__chk_fail __fortify_fail __libc_start_main __cxa_pure_virtual __cxa_deleted_virtual _ZSt9terminatev`,
		neverReturns | throws: `longjmp _longjmp siglongjmp __longjmp_chk pthread_exit thrd_exit _Unwind_Resume __cxa_throw __cxa_rethrow
			__cxa_bad_cast __cxa_bad_typeid __cxa_throw_bad_array_new_length __cxa_call_unexpected`,
		throws: `_Unwind_RaiseException _Unwind_Resume_or_Rethrow _Unwind_ForcedUnwind`,
		callsBack | throws: `qsort qsort_r bsearch lfind lsearch tsearch tfind tdelete twalk twalk_r tdestroy ftw ftw64 nftw nftw64
			scandir scandir64 scandirat glob glob64 fts_open fts_read pthread_once call_once dl_iterate_phdr argp_parse
			_obstack_begin _obstack_begin_1 _obstack_newchunk _Unwind_Backtrace __cxa_end_catch dlopen dlclose swapcontext setcontext`,
		callsLater: `atexit __cxa_atexit on_exit at_quick_exit __cxa_at_quick_exit __cxa_thread_atexit __cxa_thread_atexit_impl
			signal __sysv_signal bsd_signal sigset sigaction timer_create pthread_create thrd_create clone pthread_key_create
			tss_create pthread_atfork __register_atfork makecontext fopencookie register_printf_specifier
			_ZSt13set_terminatePFvvE _ZSt15set_new_handlerPFvvE`,
		returnsTwice: `setjmp _setjmp sigsetjmp __sigsetjmp getcontext`,
		findsSymbols: `dlsym dlvsym`,
	} {
		for name := range strings.FieldsSeq(names) {
			table[name] = b
		}
	}
	return table
}()

// inertPrefixes start the C++ runtime's functions that call no virtual function: operators
// new and delete, and the members of strings, allocators, lists and trees.
var inertPrefixes = []string{
	"_Zn", "_Zd", "_ZNSs", "_ZNKSs", "_ZNSa", "_ZNSt7__cxx1112basic_string", "_ZNKSt7__cxx1112basic_string",
	"_ZNSt3__112basic_string", "_ZNKSt3__112basic_string", "_ZNSt8__detail", "_ZNKSt8__detail", "_ZSt18_Rb_tree", "_ZSt29_Rb_tree",
}

// fatalReport matches the functions with which code built with a sanitizer ends the program.
var fatalReport = regexp.MustCompile(`^__asan_report_(load|store)(\d+|_n)$|^__ubsan_handle_(\w+_abort|builtin_unreachable|missing_return)$`)

func behaviourOf(symbol string) behaviour {
	if fatalReport.MatchString(symbol) {
		return neverReturns
	}
	if b, ok := behaviours[symbol]; ok || !strings.HasPrefix(symbol, "_Z") {
		return b
	}
	if rest, ok := strings.CutPrefix(symbol, "_ZSt"); ok && strings.HasPrefix(strings.TrimLeft(rest, "0123456789"), "__throw_") {
		return neverReturns | throws
	}
	if strings.HasPrefix(symbol, "_ZNSt6thread15_M_start_thread") {
		return callsLater | virtualOnly | throws
	}
	for _, prefix := range inertPrefixes {
		if strings.HasPrefix(symbol, prefix) {
			return throws
		}
	}
	return callsBack | virtualOnly | throws
}
