package main

import (
	"errors"
	"os"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestOnlyAnInputOfOurOwnIsPolled(t *testing.T) {
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	must(t, err)
	in, peer := os.NewFile(uintptr(fds[0]), "in"), os.NewFile(uintptr(fds[1]), "peer")
	defer in.Close()
	defer peer.Close()
	null, err := os.Open(os.DevNull)
	must(t, err)
	defer null.Close()

	if handle, _ := polled(in, null, in); handle != nil {
		t.Error("a socket that is also the output was made non-blocking")
	}
	if handle, _ := polled(null); handle != nil {
		t.Error("a device was made non-blocking")
	}

	handle, undo := polled(in, null)
	defer handle.Close()
	must(t, handle.SetReadDeadline(time.Now())) // only the poller has deadlines
	if _, err := handle.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	undo()
	if flags, err := unix.FcntlInt(uintptr(fds[0]), unix.F_GETFL, 0); err != nil || flags&unix.O_NONBLOCK != 0 {
		t.Errorf("the input is left with flags %#x, %v", flags, err)
	}
}
