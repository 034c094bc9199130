package redact

import "io"

// maxHeld is the most that a stream holds back while it waits for a secret's
// end, and also the most new text that it scans at once.
const maxHeld = 4 * Context

// Writer returns a writer that passes everything on to w with its secrets
// masked, however the writes divide it. Other bytes arrive exactly, and at once
// unless they may be the start of a secret. Close passes on the rest; it does
// not close w.
func (m Masker) Writer(w io.Writer) io.WriteCloser { return WriterFunc(func() Masker { return m }, w) }

// WriterFunc is [Masker.Writer] for a masker that may learn of secrets meanwhile.
func WriterFunc(masker func() Masker, w io.Writer) io.WriteCloser {
	return &writer{masker: masker, w: w}
}

type writer struct {
	masker func() Masker
	w      io.Writer
	buf    []byte // context that was passed on, then what is held back
	sent   int    // the length of that context
	out    []byte // kept for its capacity
}

func (w *writer) Write(p []byte) (int, error) {
	for n := 0; n < len(p); n += maxHeld {
		w.buf = append(w.buf, p[n:min(len(p), n+maxHeld)]...)
		s := w.masker().scan(w.buf)
		if err := w.send(s.spans, max(s.settled(), len(w.buf)-maxHeld)); err != nil {
			return n, err
		}
	}
	return len(p), nil
}

func (w *writer) Close() error { return w.send(w.masker().scan(w.buf).spans, len(w.buf)) }

// send passes on what has not been sent of buf[:end].
func (w *writer) send(spans []span, end int) error {
	if end <= w.sent {
		return nil
	}
	w.out = appendMasked(w.out[:0], w.buf, spans, w.sent, end)
	drop := max(0, end-Context)
	w.buf, w.sent = append(w.buf[:0], w.buf[drop:]...), end-drop
	_, err := w.w.Write(w.out)
	return err
}
