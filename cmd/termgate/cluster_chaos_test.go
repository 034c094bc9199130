package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"termgate/receipt"
	"termgate/targets/targettest"
)

// unrest has agents send changes to any gateway, until so many have run, while
// gateways are killed, stopped and cut from the database in turn. Each change must
// have run once or not at all, and have the one receipt that says which.
func unrest(t testing.TB, seed uint64, changes int, lease time.Duration) {
	tm := newTeam(t, lease.String())
	for range 3 {
		tm.add(teamConfig("trusted")).relayed().start()
	}
	ran := func() []string { return strings.Fields(tm.onHost("ran")) }
	var sent, faultsDone atomic.Int64
	var agents sync.WaitGroup
	for i := range 2 * len(callers) {
		agents.Go(func() {
			random := rand.New(rand.NewPCG(seed, uint64(i)))
			for t.Context().Err() == nil && (len(ran()) < changes || faultsDone.Load() < 3) {
				n := sent.Add(1)
				command := fmt.Sprintf("echo %d >> ran; sleep 0.%d; echo done %[1]d", n, 1+random.IntN(9))
				if tm.gateways[random.IntN(3)].onBox(callers[i/2], command, "session", fmt.Sprint(i)).Status != receipt.Succeeded {
					time.Sleep(lease / 10)
				}
			}
		})
	}
	random, faults := rand.New(rand.NewPCG(seed, seed)), 0
	for ; len(ran()) < changes || faults < 3; faults++ {
		before := len(ran())
		targettest.Await(t, "more changes", func() bool { return len(ran()) > before+3 || len(ran()) >= changes && faults >= 3 })
		n, length := tm.gateways[random.IntN(3)], lease/2+time.Duration(random.Int64N(int64(lease)))
		switch faults % 3 {
		case 0:
			n.kill()
			time.Sleep(length)
			n.start()
		case 1:
			n.signal(syscall.SIGSTOP)
			time.Sleep(length)
			n.signal(syscall.SIGCONT)
		case 2:
			n.database.Silence()
			time.Sleep(length)
			n.database.Resume()
		}
		faultsDone.Add(1)
	}
	agents.Wait()

	receipts := map[string][]receipt.Receipt{}
	targettest.Await(t, "a receipt for each change", func() bool {
		clear(receipts)
		for _, r := range tm.gateways[0].chain() {
			number := strings.Fields(r.Command)[1]
			receipts[number] = append(receipts[number], r)
		}
		return !slices.ContainsFunc(ran(), func(number string) bool { return receipts[number] == nil })
	})
	times := map[string]int{}
	for _, number := range ran() {
		times[number]++
	}
	for number, list := range receipts {
		succeeded := list[0].Status == receipt.Succeeded && list[0].Stdout == "done "+number+"\n"
		if len(list) > 1 || times[number] > 1 || succeeded != (times[number] == 1) {
			t.Errorf("change %s ran %d times, and has %+v", number, times[number], list)
		}
	}
	fenced := 0
	for _, n := range tm.gateways {
		fenced += strings.Count(n.log.String(), "starting afresh")
	}
	t.Logf("%d changes ran, of %d sent, through %d faults; %d times a gateway was fenced", len(times), sent.Load(), faults, fenced)
}

func TestChangesRunOnceWhateverBefallsTheGateways(t *testing.T) {
	t.Parallel()
	unrest(t, 1, 20, 3*time.Second)
}

func BenchmarkClusterUnrest(b *testing.B) {
	for b.Loop() {
		unrest(b, 2, 1000, 3*time.Second)
	}
}

// BenchmarkClusterTakeover times a change's end reaching a second gateway's caller,
// from when the first was killed or stopped, with the default lease.
func BenchmarkClusterTakeover(b *testing.B) {
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP} {
		b.Run(signal.String(), func(b *testing.B) {
			for b.Loop() {
				tm := newTeam(b, "10s")
				first, second := tm.add(teamConfig("trusted")).start(), tm.add(teamConfig("trusted")).start()
				run := first.onBox(callers[0], "echo once > ran; sleep 2", "wait_seconds", 0)
				targettest.Await(b, "the start", func() bool { return tm.onHost("ran") != "" })
				first.signal(signal)
				began := time.Now()
				targettest.Await(b, "the end", func() bool {
					return second.call(callers[0], "terminal_execute", "id", run.ID).Status == receipt.Succeeded
				})
				b.ReportMetric(time.Since(began).Seconds(), "s")
			}
		})
	}
}

// BenchmarkClusterRead gives the medians of a warm `echo ok`, taken in turns.
func BenchmarkClusterRead(b *testing.B) {
	single, tm := newTeam(b, "10s"), newTeam(b, "10s")
	single.url = ""
	gateways := []*node{single.add(teamConfig("trusted")).start()}
	for range 3 {
		gateways = append(gateways, tm.add(teamConfig("trusted")).start())
	}
	times := make([][]time.Duration, 3)
	for b.Loop() {
		for i := range times {
			began := time.Now()
			if r := gateways[i].onBox(callers[0], "echo ok"); r.Stdout != "ok\n" {
				b.Fatalf("%+v", r)
			}
			times[i] = append(times[i], time.Since(began))
		}
	}
	for i, name := range []string{"sqlite-ms", "postgres-ms", "forwarded-ms"} {
		slices.Sort(times[i])
		b.ReportMetric(times[i][len(times[i])/2].Seconds()*1000, name)
		b.ReportMetric(times[i][len(times[i])/20].Seconds()*1000, "p5-"+name)
	}
}
