package httpapi

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"termgate/gateway/cluster"
	"termgate/gateway/internal/quota"
)

// readBody returns the body, less the byte order mark of a file sent as it is. A
// large one is left unread until its caller has room for it.
func readBody(r *http.Request) ([]byte, error) {
	body, err := io.ReadAll(io.LimitReader(r.Body, quota.SmallBytes+1))
	if err == nil && len(body) > quota.SmallBytes {
		body, err = readLarge(r, body)
	}
	if over, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, tooLarge(over.Limit)
	}
	if err != nil {
		return nil, refuse(http.StatusBadRequest, "the body could not be read: %v", err)
	}
	return bytes.TrimPrefix(body, []byte("\uFEFF")), nil
}

// readLarge returns a body of which start has been read.
func readLarge(r *http.Request, start []byte) ([]byte, error) {
	admitted := admissionOf(r)
	size := r.ContentLength
	if size < 0 {
		size = admitted.maxBytes
	}
	// The wait is not the client's doing, so its time to send starts afterwards.
	// Setting a deadline fails only on a closed connection, as reading then will.
	_ = admitted.control.SetReadDeadline(time.Time{})
	// A forwarded body has its room where it came in. If it needed more here, two
	// full gateways would each wait for the other.
	if !cluster.Forwarded(r) {
		if err := admitted.ticket.Reserve(r.Context(), size); err != nil {
			return nil, err
		}
	}
	_ = admitted.control.SetReadDeadline(time.Now().Add(requestTimeout))
	defer admitted.control.SetReadDeadline(time.Time{}) //nolint:errcheck // as above

	if r.ContentLength < 0 {
		body, err := io.ReadAll(io.MultiReader(bytes.NewReader(start), r.Body))
		admitted.ticket.Shrink(int64(len(body)))
		return body, err
	}
	// With MinRead to spare, the buffer finds the end without growing.
	body := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	body.Write(start)
	_, err := body.ReadFrom(r.Body)
	return body.Bytes(), err
}

// readJSON returns a body that is safe to decode whole.
func readJSON(r *http.Request) ([]byte, error) {
	body, err := readBody(r)
	if err != nil {
		return nil, err
	}
	if err := quota.CheckItems(body); err != nil {
		return nil, refuse(http.StatusRequestEntityTooLarge, "the body %v; send less at a time", err)
	}
	return body, nil
}

// decode reads a body of one JSON object, for which an empty body may stand. An
// unknown field is refused, so that a misspelt host never means this machine.
func decode[T any](r *http.Request) (T, error) {
	var value T
	body, err := readJSON(r)
	if err != nil || len(bytes.TrimSpace(body)) == 0 {
		return value, err
	}
	err = json.Unmarshal(body, &value, json.RejectUnknownMembers(true), json.MatchCaseInsensitiveNames(true), jsontext.AllowInvalidUTF8(true))
	mismatch, wellFormed := errors.AsType[*json.SemanticError](err)
	switch {
	case err == nil:
		return value, nil
	case errors.Is(err, jsontext.ErrDuplicateName):
		return value, refuse(http.StatusBadRequest, "the body gives a field twice")
	case !wellFormed:
		return value, refuse(http.StatusBadRequest, "the body is not one JSON object: %.200v", err)
	case errors.Is(err, json.ErrUnknownName):
		return value, refuse(http.StatusBadRequest, "this route takes no field %.100q", mismatch.JSONPointer.LastToken())
	case mismatch.JSONPointer == "":
		return value, refuse(http.StatusBadRequest, "the body must be a JSON object")
	default:
		return value, refuse(http.StatusBadRequest, "%q must be a JSON %s", mismatch.JSONPointer.LastToken(), mismatch.GoType.Kind())
	}
}
