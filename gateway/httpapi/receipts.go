package httpapi

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"termgate/gateway"
	"termgate/gateway/internal/quota"
	"termgate/receipt"
	"termgate/receipt/ledger"
)

const maxReceipts = 1000 // in one page

func (s *Server) listReceipts(w http.ResponseWriter, r *http.Request, caller gateway.Caller) error {
	filter, err := parseFilter(r.URL.RawQuery)
	if err != nil {
		return refuse(http.StatusBadRequest, "%v", err)
	}
	found, err := s.opts.Gateway.Receipts(caller, filter)
	if err != nil {
		return err
	}
	return replyList(w, "receipts", found)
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
		value, want, ok := query.Get(name), "", true
		if value == "" {
			continue
		}
		switch name {
		case "q":
			filter.Text = value
		case "host":
			filter.Host = value
		case "caller":
			filter.Caller = value
		case "status":
			filter.Status = receipt.Status(strings.ToLower(value))
			want, ok = "succeeded, failed, denied, cancelled, timed_out, error or lost", filter.Status.Final()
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
			return filter, fmt.Errorf("%.100q is no filter; use q, host, caller, status, since, until, before or limit", name)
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

func (s *Server) storedReceipt(caller gateway.Caller, id string) (receipt.Signed, error) {
	signed, err := s.opts.Gateway.Receipt(caller, id)
	if errors.Is(err, gateway.ErrNotFound) {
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
}

func (s *Server) validateReceipt(w http.ResponseWriter, r *http.Request, caller gateway.Caller) error {
	signed, err := s.presentedReceipt(r, caller)
	switch {
	case isInvalid(err):
		return reply(w, validation{Reason: quota.ShortError(err)})
	case err != nil:
		return err
	default:
		return reply(w, validation{Valid: true, ID: signed.ID})
	}
}

func (s *Server) redactReceipt(w http.ResponseWriter, r *http.Request, caller gateway.Caller) error {
	signed, err := s.presentedReceipt(r, caller)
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
	return errors.Is(err, receipt.ErrMalformed) || errors.Is(err, receipt.ErrOtherKey) || errors.Is(err, receipt.ErrChanged)
}

// presentedReceipt opens the receipt that a body holds or names: the receipt
// itself, {"receipt": ...} as terminal_receipt returns it, or {"id": ...}. It
// checks the bytes as they were sent, since decoding would hide a repeated field.
func (s *Server) presentedReceipt(r *http.Request, caller gateway.Caller) (receipt.Signed, error) {
	body, err := readJSON(r)
	if err != nil {
		return receipt.Signed{}, err
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(body, &fields); err != nil {
		return receipt.Signed{}, refuse(http.StatusBadRequest, `the body must be one JSON object, a receipt or {"id": ID}: %v`, err)
	}
	if len(fields) == 1 {
		var id string
		if json.Unmarshal(fields["id"], &id) == nil {
			return s.storedReceipt(caller, id)
		}
		if inner, ok := fields["receipt"]; ok {
			body = inner
		}
	}
	signed, err := s.opts.Ledger.Keys().Open(body)
	if err == nil && !caller.Operator && !signed.SharingRedacted && signed.Caller != caller.Name {
		return receipt.Signed{}, refuse(http.StatusForbidden, "this receipt is another caller's; ask the operator")
	}
	return signed, err
}
