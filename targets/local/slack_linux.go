package local

import (
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// RelaxTimers lets the kernel wake this process's threads up to a millisecond
// late from a timed sleep. While any goroutine runs, Go's monitor thread wakes
// every 20 µs, and on two cores it takes a twelfth of a call's time from the
// shell, sshd and the client.
//
// That thread is also what frees a processor from a blocking read, so the
// process must wait for its input in the poller. Shells get their exact timers
// back, which ssh and a ProxyCommand have no need of. A build with cgo stays as it is.
func RelaxTimers() {
	_, _, _ = syscall.AllThreadsSyscall(unix.SYS_PRCTL, unix.PR_SET_TIMERSLACK, uintptr(time.Millisecond), 0)
}

var inheritedSlack = timerSlack()

// start starts cmd with the timers that termgate itself was started with. A
// child takes them from the thread that forks it.
func start(cmd *exec.Cmd) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer setTimerSlack(timerSlack())
	setTimerSlack(inheritedSlack)
	return cmd.Start()
}

// These two fail only under a filter on system calls, which stops RelaxTimers too.

func timerSlack() int {
	nanoseconds, _ := unix.PrctlRetInt(unix.PR_GET_TIMERSLACK, 0, 0, 0, 0)
	return nanoseconds
}

func setTimerSlack(nanoseconds int) {
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(nanoseconds), 0, 0, 0)
}
