package targettest

import (
	"math/rand/v2"
	"syscall"
	"testing"
)

// FreePort returns a loopback port on which nothing listens, and which stays free
// until this process ends. It is below those that the kernel hands out, and other
// tests pass it over, since this process holds the UDP port of the same number.
func FreePort(t testing.TB) int {
	t.Helper()
	const first, firstEphemeral = 20000, 32768
	syscall.ForkLock.RLock() // a child would hold on to the sockets
	defer syscall.ForkLock.RUnlock()
	var err error
	for range 1000 {
		port := first + rand.IntN(firstEphemeral-first)
		if err = reserve(port); err == nil {
			return port
		}
	}
	t.Fatal("found no free port:", err)
	return 0
}

func reserve(port int) error {
	tcp, err := bind(syscall.SOCK_STREAM, port)
	if err != nil {
		return err
	}
	defer syscall.Close(tcp)
	_, err = bind(syscall.SOCK_DGRAM, port)
	return err
}

func bind(socketType, port int) (fd int, err error) {
	fd, err = syscall.Socket(syscall.AF_INET, socketType, 0)
	if err != nil {
		return 0, err
	}
	syscall.CloseOnExec(fd)
	err = syscall.Bind(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: port})
	if err != nil {
		_ = syscall.Close(fd) // it was never used
	}
	return fd, err
}
