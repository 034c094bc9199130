package httpapi

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"termgate/gateway"
	"termgate/gateway/internal/quota"
	"termgate/gateway/reason"
	"termgate/receipt"
	"termgate/receipt/archive"
	"termgate/receipt/ledger"
)

const maxReceipts = 1000 // in one page

func (s *Server) listReceipts(w http.ResponseWriter, r *http.Request, caller gateway.Caller) error {
	filter, err := parseFilter(r.URL.RawQuery)
	if err != nil {
		return refuse(http.StatusBadRequest, "%v", err)
	}
	page, err := s.opts.Gateway.Receipts(caller, filter)
	if err != nil {
		return err
	}
	return reply(w, page)
}

// parseFilter refuses what it does not understand, since a filter that is
// silently left out gives a wrong answer.
func parseFilter(rawQuery string) (ledger.Filter, error) {
	var filter ledger.Filter
	query, err := url.ParseQuery(rawQuery)
	if err != nil {
		return filter, fmt.Errorf("the query cannot be read: %w", err)
	}
	for name := range query {
		if len(query[name]) > 1 {
			return filter, fmt.Errorf("%.100q is given more than once", name)
		}
		value, want, ok := query.Get(name), "", true
		if value == "" {
			continue
		}
		switch name {
		case "q":
			filter.Text = value
		case "host":
			filter.Host = value
		case "host_contains":
			filter.Shows = func(_, host string) bool { return strings.Contains(strings.ToLower(host), strings.ToLower(value)) }
		case "caller":
			filter.Caller = value
		case "status":
			filter.Status = receipt.Status(strings.ToLower(value))
			want, ok = fmt.Sprint("one of ", receipt.FinalStatuses), filter.Status.Final()
		case "since":
			filter.Since, err = time.Parse(time.RFC3339, value)
			want, ok = "a time such as 2026-01-31T09:00:00Z", err == nil
		case "until":
			filter.Until, err = time.Parse(time.RFC3339, value)
			want, ok = "a time such as 2026-01-31T09:00:00Z", err == nil
		case "before":
			filter.Before, err = strconv.ParseInt(value, 10, 64)
			want, ok = "the seq of a receipt", err == nil && filter.Before > 0
		case "limit":
			filter.Limit, err = strconv.Atoi(value)
			want, ok = fmt.Sprint("a number from 1 to ", maxReceipts), err == nil && filter.Limit > 0 && filter.Limit <= maxReceipts
		default:
			return filter, fmt.Errorf("%.100q is no filter; use q, host, host_contains, caller, status, since, until, before or limit", name)
		}
		if !ok {
			return filter, fmt.Errorf("%s must be %s, not %.100q", name, want, value)
		}
	}
	return filter, nil
}

func (s *Server) showReceipt(w http.ResponseWriter, r *http.Request, caller gateway.Caller) error {
	signed, err := s.storedReceipt(caller, r.PathValue("id"))
	if err != nil {
		return err
	}
	return reply(w, signed)
}

func (s *Server) receiptOutput(w http.ResponseWriter, r *http.Request, caller gateway.Caller) error {
	stream := archive.Stream(cmp.Or(strings.ToLower(r.URL.Query().Get("stream")), "stdout"))
	if stream != archive.Stdout && stream != archive.Stderr {
		return refuse(http.StatusBadRequest, "stream must be stdout or stderr, not %.100q", stream)
	}
	signed, err := s.storedReceipt(caller, r.PathValue("id"))
	if err != nil {
		return err
	}
	kept, err := s.opts.Ledger.Archive().Open(signed, stream)
	if errors.Is(err, archive.ErrNotKept) {
		return refuse(http.StatusNotFound, "%v", err)
	}
	if err != nil {
		return err
	}
	defer kept.Close()
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, err = io.Copy(w, kept)
	return err
}

func (s *Server) storedReceipt(caller gateway.Caller, id string) (receipt.Signed, error) {
	signed, err := s.opts.Gateway.Receipt(caller, id)
	if reason.Of(err) == reason.NotFound {
		return signed, refuse(http.StatusNotFound, "there is no receipt %.100q; a run gets one when it ends", id)
	}
	return signed, err
}

// A validation says whether a receipt is valid. An invalid receipt is an outcome, not
// a failed request.
type validation struct {
	Valid  bool   `json:"valid"`
	ID     string `json:"id,omitempty"`
	Reason string `json:"reason,omitempty"`
	// Checked is "body", or "ledger" if the body only named a receipt.
	Checked string `json:"checked"`
}

func (s *Server) validateReceipt(w http.ResponseWriter, r *http.Request, caller gateway.Caller) error {
	p, err := readPresented(r)
	if err != nil {
		return err
	}
	signed, err := s.openPresented(p, caller)
	answer := validation{Valid: err == nil, ID: signed.ID, Checked: "body"}
	if p.data == nil {
		answer.Checked = "ledger"
	}
	if isInvalid(err) {
		answer.Reason = quota.ShortError(err)
	} else if err != nil {
		return err
	}
	return reply(w, answer)
}

func (s *Server) redactReceipt(w http.ResponseWriter, r *http.Request, caller gateway.Caller) error {
	p, err := readPresented(r)
	if err != nil {
		return err
	}
	signed, err := s.openPresented(p, caller)
	if isInvalid(err) {
		return refuse(http.StatusUnprocessableEntity, "only a valid receipt can be redacted: %v", err)
	}
	if err != nil {
		return err
	}
	redacted, err := s.opts.Ledger.Keys().Redact(signed)
	if err != nil {
		return err
	}
	return reply(w, redacted)
}

func isInvalid(err error) bool {
	return errors.Is(err, receipt.ErrMalformed) || errors.Is(err, receipt.ErrOtherKey) || errors.Is(err, receipt.ErrChanged) ||
		errors.As(err, new(*ledger.BrokenError))
}

// presented is a receipt as it was sent or, if data is nil, the id of one.
type presented struct {
	id   string
	data []byte
}

// readPresented reads the receipt itself, {"receipt": ...} as terminal_receipt
// returns it, or {"id": ...}. Any other object is taken for a receipt, one with a
// repeated field included, so that no part of a body goes unchecked.
func readPresented(r *http.Request) (presented, error) {
	body, err := readJSON(r)
	if err != nil {
		return presented{}, err
	}
	var fields map[string]jsontext.Value
	err = json.Unmarshal(body, &fields)
	if errors.Is(err, jsontext.ErrDuplicateName) {
		return presented{data: body}, nil
	}
	if err != nil {
		return presented{}, refuse(http.StatusBadRequest, `the body must be one JSON object, a receipt or {"id": ID}: %v`, err)
	}
	switch inner, id := fields["receipt"], fields["id"]; {
	case len(fields) == 1 && inner != nil:
		return presented{data: inner}, nil
	case len(fields) == 1 && id.Kind() == '"':
		var p presented
		err := json.Unmarshal(id, &p.id)
		return p, err
	default:
		return presented{data: body}, nil
	}
}

func (s *Server) openPresented(p presented, caller gateway.Caller) (receipt.Signed, error) {
	if p.data == nil {
		return s.storedReceipt(caller, p.id)
	}
	signed, err := s.opts.Ledger.Keys().Open(p.data)
	if err == nil && !signed.SharingRedacted && !s.opts.Gateway.Inventory().Sees(caller, signed.Caller, signed.Host) {
		return receipt.Signed{}, refuse(http.StatusForbidden, "this receipt is another caller's; ask the operator")
	}
	return signed, err
}
