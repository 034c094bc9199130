package main

import (
	"sync"

	"termgate/cmd/termgate/internal/ui"
	"termgate/gateway"
)

// reportNews says when a link goes down or comes back, and when a rollout's next
// batch starts, until stop is called.
func (a *app) reportNews(term *ui.Terminal) (stop func()) {
	news := make(chan gateway.Event, 4096)
	unsubscribe := a.gateway.Subscribe(commandLine(), func(e gateway.Event) {
		if e.Type != gateway.EventLink && (e.Type != gateway.EventStart || e.Batch == 0) {
			return
		}
		select {
		case news <- e:
		default: // a run must not wait for the terminal
		}
	})
	var printing sync.WaitGroup
	printing.Go(func() {
		batch := 0
		for e := range news {
			if e.Type == gateway.EventLink {
				term.Err.Styledf(ui.Yellow, "termgate: %s: %s\n", e.Host, e.Reason)
			} else if e.Batch > batch {
				batch = e.Batch
				term.Err.Styledf(ui.Dim, "termgate: batch %d of %d\n", e.Batch, e.Batches)
			}
		}
	})
	return func() {
		unsubscribe()
		close(news)
		printing.Wait()
	}
}
