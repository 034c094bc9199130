package gateway

import (
	"io"
	"time"

	"termgate/gateway/output"
	"termgate/receipt"
	"termgate/receipt/archive"
)

// archivedEnds is how much of the start of each stream outlasts its run, and as much of its end.
const archivedEnds = 4 << 20

// archiveOutput keeps what a receipt's excerpts leave out, and notes it there.
// The receipt does not depend on that.
func (r *run) archiveOutput(final *receipt.Receipt) {
	defer r.output.DropEnds()
	if isSecret(final) {
		return
	}
	g, mask := r.batch.g, r.batch.masks.Record()
	for i, stream := range r.output.Streams() {
		name := archive.Stream(output.StreamNames[i])
		err := g.ledger.Archive().Keep(final, name, g.Inventory().Limits.Archive, func(w io.Writer) error { return stream.WriteEnds(w, mask) })
		if err != nil {
			g.log.Warn("keeping a run's output", "id", r.id, "stream", name, "error", err)
		}
	}
}

// trimArchive removes output as it gets too old, until the gateway closes.
func (g *Gateway) trimArchive() {
	for {
		limits := g.Inventory().Limits.Archive
		if err := g.ledger.Archive().Trim(limits); err != nil {
			g.log.Warn("removing old output", "error", err)
		}
		select {
		case <-time.After(min(max(limits.KeepFor/10, time.Second), time.Minute)):
		case <-g.ctx.Done():
			return
		}
	}
}
