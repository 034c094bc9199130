package remote

import "context"

// await gives a context to a call that takes none, as few in x/crypto/ssh do.
// If ctx ends first the call goes on, and the caller sees to it that it ends.
func await[T any](ctx context.Context, call func() (T, error)) (T, error) {
	var (
		value, zero T
		err         error
	)
	done := make(chan struct{})
	go func() {
		defer close(done)
		value, err = call()
	}()
	select {
	case <-done:
		return value, err
	case <-ctx.Done():
		return zero, context.Cause(ctx)
	}
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}
