package password_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"termgate/targets/password"
)

func run(ctx context.Context, line string) (string, error) {
	return password.Command{Setting: "password_command", Line: line, Host: "web-1", User: "it's"}.Run(ctx)
}

func TestThePasswordIsTheFirstLine(t *testing.T) {
	for line, want := range map[string]string{
		`printf ' a b '`:                        " a b ",
		`printf '\357\273\277one\r\ntwo\n'`:     "one",
		`echo "$TARGET_USER@$TARGET_HOST $PWD"`: "it's@web-1 /",
		`echo first; seq 100000`:                "first",
		`echo early; sleep 1 &`:                 "early",
	} {
		if got, err := run(t.Context(), line); got != want || err != nil {
			t.Errorf("%s: got %q, %v", line, got, err)
		}
	}
}

func TestAFailureShowsNoOutput(t *testing.T) {
	for line, want := range map[string]string{
		`echo hidden; echo hidden >&2; exit 3`: "status 3",
		`echo; echo hidden`:                    "empty",
		`printf 'hidden\0'`:                    "not text",
		`printf 'hidden%2000s'`:                "over 1023 bytes",
		`echo hidden; sleep 600 | cat`:         "too slow",
	} {
		ctx, cancel := context.WithTimeoutCause(t.Context(), time.Second, errors.New("too slow"))
		_, err := run(ctx, line)
		cancel()
		if err == nil || !strings.Contains(err.Error(), "password_command of web-1") || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hidden") {
			t.Errorf("%s: got %v", line, err)
		}
	}
}
