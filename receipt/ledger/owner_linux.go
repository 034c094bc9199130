package ledger

import "golang.org/x/sys/unix"

// These locks belong to an open file, not to its process, so that closing the
// same directory elsewhere in the program does not drop them.
const (
	setLock = unix.F_OFD_SETLK
	getLock = unix.F_OFD_GETLK
)
