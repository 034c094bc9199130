package screen

import (
	"bytes"
	"unicode"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/ansi/parser"
)

// A decoder splits valid UTF-8 into text and control functions. Only ASCII
// reaches its parser, which would take some other bytes for 8-bit controls.
type decoder struct {
	display *display
	parser  *ansi.Parser
	// ahead is the input after the byte that is being parsed.
	ahead []byte
}

func newDecoder(d *display) *decoder {
	dec := &decoder{display: d, parser: new(ansi.Parser)}
	dec.parser.SetParamsSize(parser.MaxParamsSize)
	dec.parser.SetDataSize(16) // the only strings that matter are short queries
	dec.parser.SetHandler(ansi.Handler{
		Execute:   dec.control,
		HandleEsc: d.escape,
		HandleCsi: d.sequence,
		HandleOsc: d.query,
	})
	return dec
}

func (dec *decoder) Write(p []byte) (int, error) {
	for dec.ahead = p; len(dec.ahead) > 0; {
		if dec.parser.State() == parser.GroundState {
			text := dec.ahead
			if end := bytes.IndexFunc(text, unicode.IsControl); end >= 0 {
				text = text[:end]
			}
			if len(text) > 0 {
				dec.ahead = dec.ahead[len(text):]
				dec.display.print(text)
				continue
			}
		}
		r, size := utf8.DecodeRune(dec.ahead)
		dec.ahead = dec.ahead[size:]
		if r < ansi.DEL {
			dec.parser.Advance(byte(r))
		}
	}
	return len(p), dec.display.transcript.send()
}

func (dec *decoder) control(code byte) {
	switch code {
	case ansi.LF, ansi.VT, ansi.FF:
		dec.display.lineFeed(dec.plainLines)
	case ansi.CR, ansi.BS, ansi.HT:
		dec.display.move(string(code))
	}
}

// plainLines counts, up to limit, the line feeds ahead that come before anything
// that could move the cursor up. Colours and erasing within a line cannot.
func (dec *decoder) plainLines(limit int) (lines int) {
	for rest := dec.ahead; lines < limit; {
		i := bytes.IndexAny(rest, "\n\x1b")
		if i < 0 {
			break
		}
		if rest[i] == '\n' {
			lines, rest = lines+1, rest[i+1:]
			continue
		}
		parameters, isSequence := bytes.CutPrefix(rest[i+1:], []byte("["))
		rest = bytes.TrimLeft(parameters, "0123456789;:")
		if !isSequence || len(rest) == 0 || rest[0] != 'm' && rest[0] != 'K' {
			break
		}
	}
	return lines
}
