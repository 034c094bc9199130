package main

import (
	"testing"
	"time"

	"termgate/configs"
	"termgate/gateway/httpapi"
	"termgate/gateway/inventory"
)

func TestTheExampleStatesTheRealDefaults(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	paths, err := configs.Locate("../../configs/config.example.yaml")
	must(t, err)
	config, err := configs.Load(paths, nil)
	must(t, err)
	options, err := gatewayOptions(config, nil)
	must(t, err)
	want := inventory.DefaultLimits() // of which a caller has half, since the example lists a client
	want.SessionsPerCaller /= 2
	want.SpoolBytesPerCaller /= 2
	if set := config.Limits; options.Limits != want ||
		set.RequestBytes != httpapi.DefaultRequestBytes || set.RequestsPerSecond != httpapi.DefaultRequestsPerSecond {
		t.Errorf("the example has %+v", set)
	}
}

func TestParseSpan(t *testing.T) {
	now := time.Date(2026, 3, 10, 12, 0, 0, 0, time.FixedZone("", 2*60*60))
	for text, want := range map[string]string{
		"90m":                  "03-10 08:30:00 to 03-10 08:30:00",
		"7d":                   "03-03 10:00:00 to 03-03 10:00:00",
		"2026-03-02":           "03-01 22:00:00 to 03-02 21:59:59",
		"2026-03-02 09:15":     "03-02 07:15:00 to 03-02 07:15:59",
		"2026-03-02T09:15:30Z": "03-02 09:15:30 to 03-02 09:15:30",
	} {
		const layout = "01-02 15:04:05"
		first, last, err := parseSpan(text, now)
		if got := first.UTC().Format(layout) + " to " + last.UTC().Format(layout); err != nil || got != want {
			t.Errorf("%s: got %s, %v", text, got, err)
		}
	}
}
