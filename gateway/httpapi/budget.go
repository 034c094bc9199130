package httpapi

import (
	"fmt"

	"golang.org/x/sys/unix"
)

const (
	maxConnections       = 4096
	maxRequestsPerCaller = 1024
	// minRequestsPerCaller keeps every caller usable where very many are listed.
	minRequestsPerCaller = 8
	maxStreamsPerCaller  = 512
)

// A budget divides the connections that the server can hold. A request in flight
// takes a connection, so bounding each caller's requests bounds its connections.
type budget struct {
	connections      int
	operatorRequests int // for each operator
	callerRequests   int // for each of the other callers
}

// newBudget gives the server half of the process's file descriptors, and leaves
// the rest to sessions, output and the ledger. Of that half, an eighth is
// divided among the operators and five eighths among the other callers. No request
// can hold the last quarter, so there is always a way in for a new connection.
func newBudget(descriptors, operators, callers int) budget {
	connections := min(descriptors/2, maxConnections)
	b := budget{
		operatorRequests: max(connections/8/operators, minRequestsPerCaller),
		callerRequests:   min(max(connections*5/8/callers, minRequestsPerCaller), maxRequestsPerCaller),
	}
	b.connections = operators*b.operatorRequests + callers*b.callerRequests + connections/4
	return b
}

// streamsWithin returns how many of a caller's requests may be streams. The rest
// are kept for its calls.
func streamsWithin(requests int) int { return min(requests*3/4, maxStreamsPerCaller) }

// descriptorLimit returns `ulimit -n`, which Go has raised to the hard limit, or
// as much of it as a budget can use.
func descriptorLimit() (int, error) {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		return 0, fmt.Errorf("reading the limit on open files: %w", err)
	}
	return int(min(limit.Cur, 2*maxConnections)), nil
}
