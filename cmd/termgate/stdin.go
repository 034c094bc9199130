package main

import (
	"io/fs"
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// polled returns a handle on in whose reads wait in the runtime's poller, not in
// a thread, and what undoes that. It returns nil unless in is a pipe or socket
// that none of outputs shares, since they would become non-blocking with it.
// Only on Linux is the poller sure to see the end of a named pipe.
func polled(in *os.File, outputs ...*os.File) (handle *os.File, undo func()) {
	info, err := in.Stat()
	if err != nil || runtime.GOOS != "linux" || info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) == 0 {
		return nil, nil
	}
	for _, out := range outputs {
		if other, err := out.Stat(); err != nil || os.SameFile(info, other) {
			return nil, nil
		}
	}
	original := in.Fd()
	flags, err := unix.FcntlInt(original, unix.F_GETFL, 0)
	if err != nil {
		return nil, nil
	}
	fd, err := unix.FcntlInt(original, unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, nil
	}
	if err := syscall.SetNonblock(fd, true); err != nil {
		syscall.Close(fd)
		return nil, nil
	}
	// The handle is left open: closing it would wait for a read that may block by then.
	return os.NewFile(uintptr(fd), in.Name()), func() {
		_, _ = unix.FcntlInt(original, unix.F_SETFL, flags) // for whoever reads it next
	}
}
