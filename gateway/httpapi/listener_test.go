package httpapi

import (
	"io"
	"net"
	"testing"
	"time"
)

func TestASpareConnectionOutlivesTheTimeForHeaders(t *testing.T) {
	listeners, err := bind("127.0.0.1", 0)
	if err != nil {
		t.Fatal(err)
	}
	defer listeners[0].Close()
	client, err := net.Dial("tcp", listeners[0].Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	conn, err := patientListener{listeners[0]}.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	_, _ = io.WriteString(client, "GE")
	for _, first := range []bool{true, false} {
		_ = conn.SetReadDeadline(time.Now())
		if _, err := conn.Read(make([]byte, 1)); (err == nil) != first {
			t.Errorf("past the deadline, first read %v: %v", first, err)
		}
	}
}
