package linux

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// A handler performs one system call. Its value counts only if the error is 0.
type handler func(*Kernel, args) (uint64, errno)

// support says how faithfully a call is emulated. A test holds the manual's table to it.
type support string

const (
	full    support = "full"
	partial support = "partial" // the manual says what is missing
	ignored support = "ignored" // succeeds, and does nothing
	absent  support = "absent"  // fails quietly as on a kernel without it, which programs expect
)

const (
	atCWD           = 1<<64 + unix.AT_FDCWD // as an argument
	defaultPriority = 20                    // how getpriority says "nice 0"
)

func (k *Kernel) dispatch(number uint32, a args) (uint64, errno) {
	if number < uint32(len(calls)) && calls[number].run != nil {
		return calls[number].run(k, a)
	}
	if number > maxCallNumber {
		return 0, unix.ENOSYS
	}
	return 0, k.refuse(unix.ENOSYS, fmt.Sprintf("the program made system call %d, which is not emulated and fails with ENOSYS; "+
		"if it depends on the call, test a part of it that does not", number))
}

// maxCallNumber is above every call that Linux has. A real kernel refuses the rest too.
const maxCallNumber = 511

func returns(value uint64) handler { return func(*Kernel, args) (uint64, errno) { return value, 0 } }

func fails(err errno) handler { return func(*Kernel, args) (uint64, errno) { return 0, err } }

// inCWD builds a call from its *at form.
func inCWD(at handler) handler {
	return func(k *Kernel, a args) (uint64, errno) { return at(k, args{atCWD, a[0], a[1], a[2]}) }
}

func keepTimes(*Kernel, *inode, args) errno { return 0 }

var calls = [...]struct {
	name    string
	support support
	run     handler
}{
	// Reading and writing
	unix.SYS_READ:            {"read", full, readWrite((*Kernel).read, (*Kernel).setBuffer, false)},
	unix.SYS_READV:           {"readv", full, readWrite((*Kernel).read, (*Kernel).setVectors, false)},
	unix.SYS_PREAD64:         {"pread64", full, readWrite((*Kernel).read, (*Kernel).setBuffer, true)},
	unix.SYS_PREADV:          {"preadv", full, readWrite((*Kernel).read, (*Kernel).setVectors, true)},
	unix.SYS_PREADV2:         {"preadv2", partial, withOptionalPosition((*Kernel).read)},
	unix.SYS_WRITE:           {"write", full, readWrite((*Kernel).write, (*Kernel).setBuffer, false)},
	unix.SYS_WRITEV:          {"writev", full, readWrite((*Kernel).write, (*Kernel).setVectors, false)},
	unix.SYS_PWRITE64:        {"pwrite64", full, readWrite((*Kernel).write, (*Kernel).setBuffer, true)},
	unix.SYS_PWRITEV:         {"pwritev", full, readWrite((*Kernel).write, (*Kernel).setVectors, true)},
	unix.SYS_PWRITEV2:        {"pwritev2", partial, withOptionalPosition((*Kernel).write)},
	unix.SYS_LSEEK:           {"lseek", full, (*Kernel).sysLseek},
	unix.SYS_TRUNCATE:        {"truncate", full, (*Kernel).sysTruncate},
	unix.SYS_FTRUNCATE:       {"ftruncate", full, (*Kernel).sysFtruncate},
	unix.SYS_FALLOCATE:       {"fallocate", partial, (*Kernel).sysFallocate},
	unix.SYS_FSYNC:           {"fsync", ignored, (*Kernel).sysCheckDescriptor},
	unix.SYS_FDATASYNC:       {"fdatasync", ignored, (*Kernel).sysCheckDescriptor},
	unix.SYS_SYNCFS:          {"syncfs", ignored, (*Kernel).sysCheckDescriptor},
	unix.SYS_SYNC_FILE_RANGE: {"sync_file_range", ignored, (*Kernel).sysCheckDescriptor},
	unix.SYS_FADVISE64:       {"fadvise64", ignored, (*Kernel).sysCheckDescriptor},
	unix.SYS_READAHEAD:       {"readahead", ignored, (*Kernel).sysCheckDescriptor},
	unix.SYS_FLOCK:           {"flock", ignored, (*Kernel).sysCheckDescriptor},
	unix.SYS_SYNC:            {"sync", ignored, returns(0)},
	unix.SYS_SENDFILE:        {"sendfile", partial, (*Kernel).sysSendfile},
	unix.SYS_SPLICE:          {"splice", absent, fails(unix.ENOSYS)},
	unix.SYS_COPY_FILE_RANGE: {"copy_file_range", absent, fails(unix.ENOSYS)},

	// Descriptors
	unix.SYS_OPEN:           {"open", full, inCWD((*Kernel).sysOpenat)},
	unix.SYS_OPENAT:         {"openat", full, (*Kernel).sysOpenat},
	unix.SYS_CREAT:          {"creat", full, (*Kernel).sysCreat},
	unix.SYS_OPENAT2:        {"openat2", absent, fails(unix.ENOSYS)},
	unix.SYS_MEMFD_CREATE:   {"memfd_create", partial, (*Kernel).sysMemfdCreate},
	unix.SYS_CLOSE:          {"close", full, (*Kernel).sysClose},
	unix.SYS_CLOSE_RANGE:    {"close_range", full, (*Kernel).sysCloseRange},
	unix.SYS_DUP:            {"dup", full, (*Kernel).sysDup},
	unix.SYS_DUP2:           {"dup2", full, (*Kernel).sysDup2},
	unix.SYS_DUP3:           {"dup3", full, (*Kernel).sysDup3},
	unix.SYS_FCNTL:          {"fcntl", partial, (*Kernel).sysFcntl},
	unix.SYS_IOCTL:          {"ioctl", partial, (*Kernel).sysIoctl},
	unix.SYS_PIPE:           {"pipe", full, (*Kernel).sysPipe},
	unix.SYS_PIPE2:          {"pipe2", full, (*Kernel).sysPipe2},
	unix.SYS_EVENTFD:        {"eventfd", full, (*Kernel).sysEventfd},
	unix.SYS_EVENTFD2:       {"eventfd2", full, (*Kernel).sysEventfd2},
	unix.SYS_POLL:           {"poll", full, (*Kernel).sysPoll},
	unix.SYS_PPOLL:          {"ppoll", full, (*Kernel).sysPpoll},
	unix.SYS_SELECT:         {"select", full, (*Kernel).sysSelect},
	unix.SYS_PSELECT6:       {"pselect6", full, (*Kernel).sysPselect6},
	unix.SYS_EPOLL_CREATE:   {"epoll_create", full, (*Kernel).sysEpollCreate},
	unix.SYS_EPOLL_CREATE1:  {"epoll_create1", full, (*Kernel).sysEpollCreate1},
	unix.SYS_EPOLL_CTL:      {"epoll_ctl", partial, (*Kernel).sysEpollCtl},
	unix.SYS_EPOLL_WAIT:     {"epoll_wait", full, (*Kernel).sysEpollWait},
	unix.SYS_EPOLL_PWAIT:    {"epoll_pwait", full, (*Kernel).sysEpollPwait},
	unix.SYS_EPOLL_PWAIT2:   {"epoll_pwait2", absent, fails(unix.ENOSYS)},
	unix.SYS_IO_URING_SETUP: {"io_uring_setup", absent, fails(unix.ENOSYS)},

	// Attributes
	unix.SYS_STAT:         {"stat", full, (*Kernel).sysStat},
	unix.SYS_LSTAT:        {"lstat", full, (*Kernel).sysLstat},
	unix.SYS_FSTAT:        {"fstat", full, (*Kernel).sysFstat},
	unix.SYS_NEWFSTATAT:   {"newfstatat", full, (*Kernel).sysNewfstatat},
	unix.SYS_STATX:        {"statx", full, (*Kernel).sysStatx},
	unix.SYS_STATFS:       {"statfs", partial, byPath(0, (*Kernel).statfs)},
	unix.SYS_FSTATFS:      {"fstatfs", partial, byDescriptor((*Kernel).statfs)},
	unix.SYS_ACCESS:       {"access", full, byPath(0, (*Kernel).access)},
	unix.SYS_FACCESSAT:    {"faccessat", full, byPathAt(noFlags, (*Kernel).access)},
	unix.SYS_FACCESSAT2:   {"faccessat2", full, byPathAt(3, (*Kernel).access)},
	unix.SYS_CHMOD:        {"chmod", full, byPath(0, (*Kernel).chmod)},
	unix.SYS_FCHMOD:       {"fchmod", full, byDescriptor((*Kernel).chmod)},
	unix.SYS_FCHMODAT:     {"fchmodat", full, byPathAt(noFlags, (*Kernel).chmod)},
	unix.SYS_FCHMODAT2:    {"fchmodat2", full, byPathAt(3, (*Kernel).chmod)},
	unix.SYS_CHOWN:        {"chown", full, byPath(0, (*Kernel).chown)},
	unix.SYS_LCHOWN:       {"lchown", full, byPath(unix.AT_SYMLINK_NOFOLLOW, (*Kernel).chown)},
	unix.SYS_FCHOWN:       {"fchown", full, byDescriptor((*Kernel).chown)},
	unix.SYS_FCHOWNAT:     {"fchownat", full, byPathAt(4, (*Kernel).chown)},
	unix.SYS_UTIMENSAT:    {"utimensat", full, (*Kernel).sysUtimensat},
	unix.SYS_UTIME:        {"utime", ignored, byPath(0, keepTimes)},
	unix.SYS_UTIMES:       {"utimes", ignored, byPath(0, keepTimes)},
	unix.SYS_UMASK:        {"umask", full, (*Kernel).sysUmask},
	unix.SYS_GETXATTR:     {"getxattr", absent, fails(unix.EOPNOTSUPP)},
	unix.SYS_LGETXATTR:    {"lgetxattr", absent, fails(unix.EOPNOTSUPP)},
	unix.SYS_FGETXATTR:    {"fgetxattr", absent, fails(unix.EOPNOTSUPP)},
	unix.SYS_LISTXATTR:    {"listxattr", absent, fails(unix.EOPNOTSUPP)},
	unix.SYS_LLISTXATTR:   {"llistxattr", absent, fails(unix.EOPNOTSUPP)},
	unix.SYS_FLISTXATTR:   {"flistxattr", absent, fails(unix.EOPNOTSUPP)},
	unix.SYS_SETXATTR:     {"setxattr", absent, fails(unix.EOPNOTSUPP)},
	unix.SYS_LSETXATTR:    {"lsetxattr", absent, fails(unix.EOPNOTSUPP)},
	unix.SYS_FSETXATTR:    {"fsetxattr", absent, fails(unix.EOPNOTSUPP)},
	unix.SYS_REMOVEXATTR:  {"removexattr", absent, fails(unix.EOPNOTSUPP)},
	unix.SYS_LREMOVEXATTR: {"lremovexattr", absent, fails(unix.EOPNOTSUPP)},
	unix.SYS_FREMOVEXATTR: {"fremovexattr", absent, fails(unix.EOPNOTSUPP)},

	// Directories
	unix.SYS_GETDENTS64: {"getdents64", full, (*Kernel).sysGetdents64},
	unix.SYS_GETCWD:     {"getcwd", full, (*Kernel).sysGetcwd},
	unix.SYS_CHDIR:      {"chdir", full, byPath(0, (*Kernel).chdir)},
	unix.SYS_FCHDIR:     {"fchdir", full, byDescriptor((*Kernel).chdir)},
	unix.SYS_CHROOT:     {"chroot", full, byPath(0, (*Kernel).chroot)},
	unix.SYS_MKDIR:      {"mkdir", full, inCWD((*Kernel).sysMkdirat)},
	unix.SYS_MKDIRAT:    {"mkdirat", full, (*Kernel).sysMkdirat},
	unix.SYS_RMDIR:      {"rmdir", full, (*Kernel).sysRmdir},
	unix.SYS_UNLINK:     {"unlink", full, (*Kernel).sysUnlink},
	unix.SYS_UNLINKAT:   {"unlinkat", full, (*Kernel).sysUnlinkat},
	unix.SYS_RENAME:     {"rename", full, (*Kernel).sysRename},
	unix.SYS_RENAMEAT:   {"renameat", full, (*Kernel).sysRenameat},
	unix.SYS_RENAMEAT2:  {"renameat2", partial, (*Kernel).sysRenameat2},
	unix.SYS_LINK:       {"link", full, (*Kernel).sysLink},
	unix.SYS_LINKAT:     {"linkat", full, (*Kernel).sysLinkat},
	unix.SYS_SYMLINK:    {"symlink", full, (*Kernel).sysSymlink},
	unix.SYS_SYMLINKAT:  {"symlinkat", full, (*Kernel).sysSymlinkat},
	unix.SYS_READLINK:   {"readlink", full, inCWD((*Kernel).sysReadlinkat)},
	unix.SYS_READLINKAT: {"readlinkat", full, (*Kernel).sysReadlinkat},

	// Memory
	unix.SYS_BRK:           {"brk", full, (*Kernel).sysBrk},
	unix.SYS_MMAP:          {"mmap", partial, (*Kernel).sysMmap},
	unix.SYS_MUNMAP:        {"munmap", full, (*Kernel).sysMunmap},
	unix.SYS_MPROTECT:      {"mprotect", partial, (*Kernel).sysMprotect},
	unix.SYS_MREMAP:        {"mremap", partial, (*Kernel).sysMremap},
	unix.SYS_MADVISE:       {"madvise", partial, (*Kernel).sysMadvise},
	unix.SYS_MSYNC:         {"msync", full, (*Kernel).sysMsync},
	unix.SYS_MINCORE:       {"mincore", partial, (*Kernel).sysMincore},
	unix.SYS_MLOCK:         {"mlock", ignored, returns(0)},
	unix.SYS_MLOCK2:        {"mlock2", ignored, returns(0)},
	unix.SYS_MUNLOCK:       {"munlock", ignored, returns(0)},
	unix.SYS_MLOCKALL:      {"mlockall", ignored, returns(0)},
	unix.SYS_MUNLOCKALL:    {"munlockall", ignored, returns(0)},
	unix.SYS_PKEY_ALLOC:    {"pkey_alloc", absent, fails(unix.ENOSYS)},
	unix.SYS_MEMBARRIER:    {"membarrier", absent, fails(unix.ENOSYS)},
	unix.SYS_GET_MEMPOLICY: {"get_mempolicy", absent, fails(unix.ENOSYS)},
	unix.SYS_SET_MEMPOLICY: {"set_mempolicy", absent, fails(unix.ENOSYS)},
	unix.SYS_MBIND:         {"mbind", absent, fails(unix.ENOSYS)},

	// Time
	unix.SYS_CLOCK_GETTIME:    {"clock_gettime", full, (*Kernel).sysClockGettime},
	unix.SYS_CLOCK_GETRES:     {"clock_getres", full, (*Kernel).sysClockGetres},
	unix.SYS_GETTIMEOFDAY:     {"gettimeofday", full, (*Kernel).sysGettimeofday},
	unix.SYS_TIME:             {"time", full, (*Kernel).sysTime},
	unix.SYS_TIMES:            {"times", full, (*Kernel).sysTimes},
	unix.SYS_GETRUSAGE:        {"getrusage", partial, (*Kernel).sysGetrusage},
	unix.SYS_NANOSLEEP:        {"nanosleep", full, (*Kernel).sysNanosleep},
	unix.SYS_CLOCK_NANOSLEEP:  {"clock_nanosleep", full, (*Kernel).sysClockNanosleep},
	unix.SYS_ALARM:            {"alarm", full, (*Kernel).sysAlarm},
	unix.SYS_GETITIMER:        {"getitimer", full, (*Kernel).sysGetitimer},
	unix.SYS_SETITIMER:        {"setitimer", full, (*Kernel).sysSetitimer},
	unix.SYS_TIMER_CREATE:     {"timer_create", full, (*Kernel).sysTimerCreate},
	unix.SYS_TIMER_SETTIME:    {"timer_settime", full, onTimer((*Kernel).setTimer)},
	unix.SYS_TIMER_GETTIME:    {"timer_gettime", full, onTimer((*Kernel).getTimer)},
	unix.SYS_TIMER_DELETE:     {"timer_delete", full, onTimer((*Kernel).deleteTimer)},
	unix.SYS_TIMER_GETOVERRUN: {"timer_getoverrun", ignored, returns(0)},

	// Threads
	unix.SYS_CLONE:                  {"clone", partial, (*Kernel).sysClone},
	unix.SYS_CLONE3:                 {"clone3", absent, fails(unix.ENOSYS)},
	unix.SYS_EXIT:                   {"exit", full, (*Kernel).sysExit},
	unix.SYS_GETTID:                 {"gettid", full, (*Kernel).sysGettid},
	unix.SYS_SET_TID_ADDRESS:        {"set_tid_address", full, (*Kernel).sysSetTIDAddress},
	unix.SYS_ARCH_PRCTL:             {"arch_prctl", partial, (*Kernel).sysArchPrctl},
	unix.SYS_FUTEX:                  {"futex", partial, (*Kernel).sysFutex},
	unix.SYS_SET_ROBUST_LIST:        {"set_robust_list", ignored, returns(0)},
	unix.SYS_RSEQ:                   {"rseq", absent, fails(unix.ENOSYS)},
	unix.SYS_SCHED_YIELD:            {"sched_yield", full, (*Kernel).sysSchedYield},
	unix.SYS_SCHED_GETAFFINITY:      {"sched_getaffinity", full, (*Kernel).sysSchedGetaffinity},
	unix.SYS_SCHED_GETPARAM:         {"sched_getparam", full, (*Kernel).sysSchedGetparam},
	unix.SYS_SCHED_GETSCHEDULER:     {"sched_getscheduler", ignored, returns(unix.SCHED_NORMAL)},
	unix.SYS_SCHED_GET_PRIORITY_MIN: {"sched_get_priority_min", ignored, returns(0)},
	unix.SYS_SCHED_GET_PRIORITY_MAX: {"sched_get_priority_max", ignored, returns(0)},
	unix.SYS_SCHED_SETAFFINITY:      {"sched_setaffinity", ignored, returns(0)},
	unix.SYS_SCHED_SETPARAM:         {"sched_setparam", ignored, returns(0)},
	unix.SYS_SCHED_SETSCHEDULER:     {"sched_setscheduler", ignored, returns(0)},
	unix.SYS_GETCPU:                 {"getcpu", full, (*Kernel).sysGetcpu},

	// Signals
	unix.SYS_RT_SIGACTION:      {"rt_sigaction", full, (*Kernel).sysSigaction},
	unix.SYS_RT_SIGPROCMASK:    {"rt_sigprocmask", full, (*Kernel).sysSigprocmask},
	unix.SYS_RT_SIGPENDING:     {"rt_sigpending", full, (*Kernel).sysSigpending},
	unix.SYS_RT_SIGSUSPEND:     {"rt_sigsuspend", full, (*Kernel).sysSigsuspend},
	unix.SYS_RT_SIGTIMEDWAIT:   {"rt_sigtimedwait", full, (*Kernel).sysSigtimedwait},
	unix.SYS_RT_SIGRETURN:      {"rt_sigreturn", full, (*Kernel).sysSigreturn},
	unix.SYS_RT_SIGQUEUEINFO:   {"rt_sigqueueinfo", full, (*Kernel).sysSigqueueinfo},
	unix.SYS_RT_TGSIGQUEUEINFO: {"rt_tgsigqueueinfo", full, (*Kernel).sysTgsigqueueinfo},
	unix.SYS_SIGALTSTACK:       {"sigaltstack", full, (*Kernel).sysSigaltstack},
	unix.SYS_PAUSE:             {"pause", full, (*Kernel).sysPause},
	unix.SYS_KILL:              {"kill", full, (*Kernel).sysKill},
	unix.SYS_TKILL:             {"tkill", full, (*Kernel).sysTkill},
	unix.SYS_TGKILL:            {"tgkill", full, (*Kernel).sysTgkill},

	// The process
	unix.SYS_EXIT_GROUP:              {"exit_group", full, (*Kernel).sysExitGroup},
	unix.SYS_GETPID:                  {"getpid", full, (*Kernel).sysGetpid},
	unix.SYS_GETPPID:                 {"getppid", full, (*Kernel).sysGetppid},
	unix.SYS_GETPGRP:                 {"getpgrp", full, (*Kernel).sysGetpgrp},
	unix.SYS_GETPGID:                 {"getpgid", full, onProcess((*process).getpgid)},
	unix.SYS_GETSID:                  {"getsid", full, onProcess((*process).getsid)},
	unix.SYS_SETPGID:                 {"setpgid", partial, onProcess((*process).setpgid)},
	unix.SYS_SETSID:                  {"setsid", partial, (*Kernel).sysSetsid},
	unix.SYS_GETPRIORITY:             {"getpriority", ignored, returns(defaultPriority)},
	unix.SYS_SETPRIORITY:             {"setpriority", ignored, returns(0)},
	unix.SYS_PERSONALITY:             {"personality", ignored, returns(0)},
	unix.SYS_GETUID:                  {"getuid", full, getReal(userIDs)},
	unix.SYS_GETEUID:                 {"geteuid", full, getEffective(userIDs)},
	unix.SYS_GETGID:                  {"getgid", full, getReal(groupIDs)},
	unix.SYS_GETEGID:                 {"getegid", full, getEffective(groupIDs)},
	unix.SYS_GETRESUID:               {"getresuid", full, getAll(userIDs)},
	unix.SYS_GETRESGID:               {"getresgid", full, getAll(groupIDs)},
	unix.SYS_GETGROUPS:               {"getgroups", full, (*Kernel).sysGetgroups},
	unix.SYS_SETUID:                  {"setuid", full, setOne(userIDs)},
	unix.SYS_SETREUID:                {"setreuid", full, setTwo(userIDs)},
	unix.SYS_SETRESUID:               {"setresuid", full, setAll(userIDs)},
	unix.SYS_SETGID:                  {"setgid", full, setOne(groupIDs)},
	unix.SYS_SETREGID:                {"setregid", full, setTwo(groupIDs)},
	unix.SYS_SETRESGID:               {"setresgid", full, setAll(groupIDs)},
	unix.SYS_GETRLIMIT:               {"getrlimit", full, (*Kernel).sysGetrlimit},
	unix.SYS_SETRLIMIT:               {"setrlimit", partial, (*Kernel).sysSetrlimit},
	unix.SYS_PRLIMIT64:               {"prlimit64", partial, (*Kernel).sysPrlimit},
	unix.SYS_PRCTL:                   {"prctl", partial, (*Kernel).sysPrctl},
	unix.SYS_UNAME:                   {"uname", full, (*Kernel).sysUname},
	unix.SYS_SYSINFO:                 {"sysinfo", full, (*Kernel).sysSysinfo},
	unix.SYS_GETRANDOM:               {"getrandom", full, (*Kernel).sysGetrandom},
	unix.SYS_WAIT4:                   {"wait4", partial, (*Kernel).sysWait4},
	unix.SYS_WAITID:                  {"waitid", partial, (*Kernel).sysWaitid},
	unix.SYS_SECCOMP:                 {"seccomp", absent, fails(unix.ENOSYS)},
	unix.SYS_LANDLOCK_CREATE_RULESET: {"landlock_create_ruleset", absent, fails(unix.ENOSYS)},
	unix.SYS_CAPGET:                  {"capget", partial, (*Kernel).sysCapget},
	unix.SYS_FORK:                    {"fork", full, (*Kernel).sysFork},
	unix.SYS_VFORK:                   {"vfork", full, (*Kernel).sysVfork},
	unix.SYS_EXECVE:                  {"execve", partial, (*Kernel).sysExecve},
	unix.SYS_EXECVEAT:                {"execveat", partial, (*Kernel).sysExecveat},
	unix.SYS_SETGROUPS:               {"setgroups", full, (*Kernel).sysSetgroups},
	unix.SYS_CAPSET:                  {"capset", ignored, returns(0)},
	unix.SYS_PIDFD_OPEN:              {"pidfd_open", absent, fails(unix.ENOSYS)},

	// Sockets
	unix.SYS_SOCKET:      {"socket", partial, (*Kernel).sysSocket},
	unix.SYS_SOCKETPAIR:  {"socketpair", full, (*Kernel).sysSocketpair},
	unix.SYS_BIND:        {"bind", full, onSocket((*Kernel).bind)},
	unix.SYS_LISTEN:      {"listen", full, onSocket((*Kernel).listen)},
	unix.SYS_CONNECT:     {"connect", full, onSocket((*Kernel).connect)},
	unix.SYS_ACCEPT:      {"accept", full, onSocket((*Kernel).acceptPlainly)},
	unix.SYS_ACCEPT4:     {"accept4", full, onSocket((*Kernel).accept)},
	unix.SYS_SHUTDOWN:    {"shutdown", full, onSocket((*Kernel).shutdown)},
	unix.SYS_GETSOCKNAME: {"getsockname", full, onSocket((*Kernel).getsockname)},
	unix.SYS_GETPEERNAME: {"getpeername", full, onSocket((*Kernel).getpeername)},
	unix.SYS_GETSOCKOPT:  {"getsockopt", partial, onSocket((*Kernel).getsockopt)},
	unix.SYS_SETSOCKOPT:  {"setsockopt", partial, onSocket((*Kernel).setsockopt)},
	unix.SYS_SENDTO:      {"sendto", partial, onSocket((*Kernel).sendto)},
	unix.SYS_RECVFROM:    {"recvfrom", partial, onSocket((*Kernel).recvfrom)},
	unix.SYS_SENDMSG:     {"sendmsg", partial, onSocket((*Kernel).sendmsg)},
	unix.SYS_RECVMSG:     {"recvmsg", partial, onSocket((*Kernel).recvmsg)},
	unix.SYS_SENDMMSG:    {"sendmmsg", partial, onSocket((*Kernel).sendmmsg)},
	unix.SYS_RECVMMSG:    {"recvmmsg", partial, onSocket((*Kernel).recvmmsg)},
}
