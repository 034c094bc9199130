package targettest

import (
	"bytes"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// killTree ends a process and all that it started. Orphans are known by a
// variable that only they inherit. All are frozen first, so that none can fork
// or see another die.
func killTree(t testing.TB, root int, variable string) {
	t.Helper()
	tree := map[int]bool{root: true}
	_ = syscall.Kill(root, syscall.SIGSTOP) // here and below, a process may have ended by itself
	for grew := true; grew; {
		grew = false
		entries, err := os.ReadDir("/proc")
		mustSucceed(t, err)
		for _, entry := range entries {
			pid, err := strconv.Atoi(entry.Name())
			if err != nil || tree[pid] {
				continue
			}
			if parent, alive := parentOf(pid); alive && (tree[parent] || inherits(pid, variable)) {
				_ = syscall.Kill(pid, syscall.SIGSTOP)
				tree[pid], grew = true, true
			}
		}
	}
	for pid := range tree {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
	for pid := range tree {
		Await(t, "a killed process to end", func() bool {
			_, alive := parentOf(pid)
			return !alive
		})
	}
}

func parentOf(pid int) (parent int, alive bool) {
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) < 2 || fields[0] == "Z" {
		return 0, false
	}
	parent, _ = strconv.Atoi(fields[1])
	return parent, true
}

func inherits(pid int, variable string) bool {
	environ, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/environ")
	return pid != os.Getpid() && slices.Contains(strings.Split(string(environ), "\x00"), variable)
}
