package shell

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// A processID tells a process from a later one that has its pid.
type processID struct {
	pid   int
	birth string // empty where the system does not give it exactly
}

type process struct {
	processID
	parent  int
	session int // the process group, where ps gives no session
	state   byte
	age     time.Duration
	name    string
}

func pids(processes []process) []int {
	list := make([]int, len(processes))
	for i, p := range processes {
		list[i] = p.pid
	}
	return list
}

func describe(processes []process) string {
	const limit = 5
	var names []string
	for _, p := range processes[:min(len(processes), limit)] {
		names = append(names, fmt.Sprintf("%s (pid %d)", p.name, p.pid))
	}
	if len(processes) > limit {
		names = append(names, fmt.Sprintf("%d more", len(processes)-limit))
	}
	return strings.Join(names, ", ")
}

// signal sends a signal, and returns the processes that did not take it.
func (h *Host) signal(ctx context.Context, name string, pids []int) (failed []int, err error) {
	if len(pids) == 0 {
		return nil, nil
	}
	out, err := h.reaper.ask(ctx, "send "+name+" "+strings.Trim(fmt.Sprint(pids), "[]"))
	for field := range strings.FieldsSeq(string(out)) {
		failed = append(failed, number(field))
	}
	return failed, err
}

func (h *Host) processes(ctx context.Context) ([]process, error) {
	out, err := h.reaper.ask(ctx, "table")
	if err != nil {
		return nil, err
	}
	table := parseTable(string(out))
	if len(table) == 0 {
		return nil, errors.New("the target lists no processes: it needs /proc or ps")
	}
	return table, nil
}

// parseTable reads what the reaper's table function prints.
func parseTable(text string) []process {
	format, text, _ := strings.Cut(text, "\n")
	parse := parsePS
	if format == "proc" {
		var uptime float64
		_, _ = fmt.Sscan(text, &uptime) // without it ages are wrong, and no worse
		parse = func(line string) (process, bool) { return parseStat(line, uptime) }
	}
	var table []process
	for line := range strings.Lines(text) {
		if p, ok := parse(line); ok && p.pid > 1 && p.state != 'Z' {
			table = append(table, p)
		}
	}
	return table
}

// parseStat reads a line of proc_pid_stat(5), whose times are in hundredths of
// a second.
func parseStat(line string, uptime float64) (process, bool) {
	pid, rest, _ := strings.Cut(line, " (")
	end := strings.LastIndex(rest, ") ")
	if end < 0 {
		return process{}, false
	}
	f := strings.Fields(rest[end+2:])
	if len(f) < 20 {
		return process{}, false
	}
	age := time.Duration((uptime - float64(number(f[19]))/100) * float64(time.Second))
	return process{processID{number(pid), f[19]}, number(f[1]), number(f[3]), f[0][0], age, rest[:end]}, true
}

// parsePS reads "pid ppid pgid state [[dd-]hh:]mm:ss name".
func parsePS(line string) (process, bool) {
	f := strings.Fields(line)
	if len(f) < 6 {
		return process{}, false
	}
	var age time.Duration
	units := []time.Duration{24 * time.Hour, time.Hour, time.Minute, time.Second}
	parts := strings.FieldsFunc(f[4], func(r rune) bool { return r == '-' || r == ':' })
	for i, unit := range units[max(0, len(units)-len(parts)):] {
		age += time.Duration(number(parts[i])) * unit
	}
	return process{processID{pid: number(f[0])}, number(f[1]), number(f[2]), f[3][0], age, strings.Join(f[5:], " ")}, true
}

// number returns zero for what is not one.
func number(s string) int {
	n, _ := strconv.Atoi(s)
	return n
}

// A runScope tells the processes of one run from the rest of its session. They
// cannot be given a process group of their own: that takes job control, which
// dash and busybox have only on a terminal.
type runScope struct {
	leader, shell int
	newest        int           // the last pid given out before the run
	elapsed       time.Duration // since the run began
	known         map[processID]bool
}

// selectFrom returns the shell, each member of the session that was born during
// the run to the shell or has lost its parent, and all of their descendants,
// parents first. A child that an earlier background job starts is that job's.
func (s runScope) selectFrom(table []process) []process {
	children := map[int][]process{}
	inSession := map[int]bool{}
	for _, p := range table {
		children[p.parent] = append(children[p.parent], p)
		inSession[p.pid] = p.session == s.leader
	}
	var tree []process
	taken := map[int]bool{}
	var take func(p process)
	take = func(p process) {
		if taken[p.pid] {
			return
		}
		taken[p.pid] = true
		tree = append(tree, p)
		for _, child := range children[p.pid] {
			if p.pid != s.shell || s.bornDuring(child) {
				take(child)
			}
		}
	}
	for _, p := range children[s.leader] {
		take(p)
	}
	for _, p := range table {
		orphan := inSession[p.pid] && !inSession[p.parent] && p.pid != s.leader
		if s.known[p.processID] || orphan && (s.shell == 0 || s.bornDuring(p)) {
			take(p)
		}
	}
	return tree
}

// bornDuring goes by age where that is clear, and else by the order of pids,
// which wrap around but not within seconds.
func (s runScope) bornDuring(p process) bool {
	const margin, wrap = 3 * time.Second, 16384
	if (p.age - s.elapsed).Abs() > margin {
		return p.age < s.elapsed
	}
	distance := p.pid - s.newest
	return s.newest == 0 || distance > 0 && distance < wrap || distance < -wrap
}
