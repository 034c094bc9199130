// Package stack spares the goroutines of a call the growing of their stacks.
package stack

// Grow gives a new goroutine the stack that a call will need, while it is empty
// and cheap to move. Left alone, the runtime doubles it four times, each time
// from deep within JSON or SQLite: 6% of what a warm call costs.
//
//go:noinline
func Grow() {
	var room [20 << 10]byte
	keep(&room)
}

//go:noinline
func keep(*[20 << 10]byte) {}
