package httpapi

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"termgate/gateway/approvals"
	"termgate/gateway/cluster"
	"termgate/gateway/internal/quota"
	"termgate/gateway/reason"
	"termgate/gateway/signon"
	"termgate/receipt/ledger"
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

var statuses = map[error]int{
	approvals.ErrInvalid: http.StatusBadRequest, approvals.ErrForbidden: http.StatusForbidden,
	ledger.ErrNotFound: http.StatusNotFound, ledger.ErrNotWaiting: http.StatusConflict,
	cluster.ErrNoPeer: http.StatusUnauthorized, cluster.ErrMisdirected: http.StatusMisdirectedRequest,
	signon.ErrRejected: http.StatusUnauthorized, signon.ErrUnnamed: http.StatusForbidden, signon.ErrUnavailable: http.StatusServiceUnavailable,
}

func statusOf(err error) int {
	for kind, status := range statuses {
		if errors.Is(err, kind) {
			return status
		}
	}
	var chosen interface{ HTTPStatus() int }
	switch {
	case errors.As(err, &chosen):
		return chosen.HTTPStatus()
	case reason.Of(err) == reason.NotFound:
		return http.StatusNotFound
	case reason.Of(err) == reason.SettingsDiffer:
		return http.StatusServiceUnavailable
	default:
		return http.StatusInternalServerError
	}
}

func writeError(w http.ResponseWriter, err error) {
	status := statusOf(err)
	if status == http.StatusTooManyRequests {
		w.Header().Set("Retry-After", "1")
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(problem{status, quota.ShortError(err)}) // fails only if the client has gone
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
	w.beginWrite()
	defer w.endWrite()
	return w.ResponseWriter.Write(p)
}

func (w *response) Flush() {
	w.beginWrite()
	defer w.endWrite()
	_ = http.NewResponseController(w.ResponseWriter).Flush() // a failure ends the request's context
}

func (w *response) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *response) beginWrite() {
	if w.status == 0 {
		w.status = http.StatusOK
	}
	w.setDeadline(time.Now().Add(writeTimeout))
}

// endWrite lifts the deadline, because HTTP/2 resets a stream whose deadline
// passes even while nothing is being written.
func (w *response) endWrite() { w.setDeadline(time.Time{}) }

func (w *response) setDeadline(deadline time.Time) {
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(deadline) // fails only on a closed connection
}
