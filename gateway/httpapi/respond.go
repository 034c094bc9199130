package httpapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"termgate/gateway"
)

// A problem is a refusal: its status, and the body of every error response.
type problem struct {
	status  int
	Message string `json:"error"`
}

func (p problem) Error() string   { return p.Message }
func (p problem) HTTPStatus() int { return p.status }

func refuse(status int, format string, args ...any) error {
	return problem{status, fmt.Sprintf(format, args...)}
}

func tooLarge(limit int64) error {
	return refuse(http.StatusRequestEntityTooLarge, "the body is over the limit of %d bytes; send less at a time", limit)
}

func statusOf(err error) int {
	var chosen interface{ HTTPStatus() int }
	switch {
	case errors.As(err, &chosen):
		return chosen.HTTPStatus()
	case errors.Is(err, gateway.ErrNotFound):
		return http.StatusNotFound
	default:
		return http.StatusInternalServerError
	}
}

func writeError(w http.ResponseWriter, err error) {
	status := statusOf(err)
	switch status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", `Bearer realm="termgate"`)
	case http.StatusTooManyRequests:
		w.Header().Set("Retry-After", "1")
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(problem{status, err.Error()}) // fails only if the client has gone
}

// reply answers with body as JSON.
func reply[T any](w http.ResponseWriter, body T) error {
	w.Header().Set("Content-Type", "application/json")
	return json.NewEncoder(w).Encode(body)
}

// replyList answers {name: items}, with [] and never null for no items.
func replyList[T any](w http.ResponseWriter, name string, items []T) error {
	return reply(w, map[string][]T{name: append([]T{}, items...)})
}

// readBody returns the body, less the byte order mark of a file sent as it is.
func readBody(r *http.Request) ([]byte, error) {
	body, err := io.ReadAll(r.Body)
	if over, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, tooLarge(over.Limit)
	}
	if err != nil {
		return nil, refuse(http.StatusBadRequest, "the body could not be read: %v", err)
	}
	return bytes.TrimPrefix(body, []byte("\uFEFF")), nil
}

// decode reads a body of one JSON object, for which an empty body may stand. An
// unknown field is refused, so that a misspelt host never means this machine.
func decode[T any](r *http.Request) (T, error) {
	var value T
	body, err := readBody(r)
	if err != nil || len(bytes.TrimSpace(body)) == 0 {
		return value, err
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&value)
	mismatch, mistyped := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case mistyped && mismatch.Field == "":
		return value, refuse(http.StatusBadRequest, "the body must be a JSON object, not a JSON %s", mismatch.Value)
	case mistyped:
		return value, refuse(http.StatusBadRequest, "%q must be a JSON %s, not a JSON %s", mismatch.Field, mismatch.Type.Kind(), mismatch.Value)
	case err != nil:
		return value, refuse(http.StatusBadRequest, "the body is not the JSON that this route takes: %.200v", err)
	case len(bytes.TrimSpace(body[decoder.InputOffset():])) > 0:
		return value, refuse(http.StatusBadRequest, "the body goes on after its JSON object")
	case !jsontext.Value(body).IsValid(jsontext.AllowInvalidUTF8(true)):
		return value, refuse(http.StatusBadRequest, "the body gives a field twice")
	}
	return value, nil
}

// A response notes its status, and gives each write a deadline of its own. A
// stream may then last for days, while a peer that stops reading is dropped.
type response struct {
	http.ResponseWriter
	status int // zero until something is sent
}

func (w *response) WriteHeader(status int) {
	if w.status == 0 {
		w.status = status
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *response) Write(p []byte) (int, error) {
	defer w.beginWrite()()
	return w.ResponseWriter.Write(p)
}

func (w *response) Flush() {
	defer w.beginWrite()()
	_ = http.NewResponseController(w.ResponseWriter).Flush() // a failure ends the request's context
}

func (w *response) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// beginWrite sets the deadline. It has to be lifted afterwards, because HTTP/2
// resets a stream whose deadline passes even while nothing is being written.
func (w *response) beginWrite() (end func()) {
	if w.status == 0 {
		w.status = http.StatusOK
	}
	control := http.NewResponseController(w.ResponseWriter)
	_ = control.SetWriteDeadline(time.Now().Add(writeTimeout)) // fails only on a closed connection
	return func() { _ = control.SetWriteDeadline(time.Time{}) }
}
