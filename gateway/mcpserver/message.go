package mcpserver

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"

	"termgate/gateway/internal/quota"
)

const (
	cancelledMethod = "notifications/cancelled"

	// These bound a message's envelope, which is all of it but a tool's arguments.
	maxEnvelopeItems = 2000
	maxEnvelopeValue = 2 << 10
)

var lenient = []jsontext.Options{jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)}

// A message is one JSON-RPC message from a client, split in two. mcp-go copies
// what it is given several times and quotes it in errors, so it gets only the
// envelope, and a tool's arguments go straight to [Server.callTool].
type message struct {
	ID     json.RawMessage `json:"id"`
	Method string          `json:"method"`
	Params struct {
		RequestID json.RawMessage `json:"requestId"`
	} `json:"params"`
	Result json.RawMessage `json:"result"`
	Error  json.RawMessage `json:"error"`

	envelope  []byte
	arguments jsontext.Value // a part of the bytes that were received

	batch   []*message        // if it is one, and then nothing else is set
	refused *mcp.JSONRPCError // the reply to a member of a batch that is no message
}

// isAnswer reports whether the message answers a request of the server's.
func (m *message) isAnswer() bool { return m.Method == "" && (m.Result != nil || m.Error != nil) }

// isCall reports whether the message is a request that may take time.
func (m *message) isCall() bool {
	if m.batch != nil {
		return slices.ContainsFunc(m.batch, (*message).isCall)
	}
	switch mcp.MCPMethod(m.Method) {
	case "", cancelledMethod, mcp.MethodInitialize, mcp.MethodPing:
		return false
	default:
		return m.ID != nil
	}
}

// takeArguments returns the arguments once. The message is reachable from its
// call's context, which a run may keep for long after the call.
func (m *message) takeArguments() jsontext.Value {
	arguments := m.arguments
	m.arguments = nil
	return arguments
}

// parseMessage returns the message in data, or else the reply that refuses it.
func parseMessage(data []byte) (*message, *mcp.JSONRPCError) {
	m := new(message)
	err := m.split(data)
	if errors.As(err, new(*jsontext.SyntacticError)) || errors.Is(err, io.EOF) {
		return nil, refusal(nil, mcp.PARSE_ERROR, fmt.Sprintf("the message is not JSON (%.200v): send one JSON-RPC message in each line or request", err))
	}
	if err != nil {
		return nil, refusal(leadingID(data), mcp.INVALID_REQUEST, err.Error())
	}
	if m.envelope[0] != '{' {
		return nil, refusal(nil, mcp.INVALID_REQUEST, "a message is a JSON object: send one in each line or request; only protocol "+batchVersion+" has batches")
	}
	_ = json.Unmarshal(m.envelope, m) // mcp-go answers a member of the wrong type
	return m, nil
}

// split copies data to the envelope, all but the arguments.
func (m *message) split(data []byte) error {
	var envelope bytes.Buffer
	in := jsontext.NewDecoder(bytes.NewBuffer(data), lenient...)
	out := jsontext.NewEncoder(&envelope, lenient...)
	for range maxEnvelopeItems {
		if err := m.copyItem(in, out, data); err != nil {
			return err
		}
		if in.StackDepth() > 0 {
			continue
		}
		if len(bytes.TrimSpace(data[in.InputOffset():])) > 0 {
			return &jsontext.SyntacticError{ByteOffset: in.InputOffset(), Err: errors.New("more follows the first value")}
		}
		m.envelope = envelope.Bytes()
		return nil
	}
	return fmt.Errorf("the message has more than %d names, values and brackets outside a tool's arguments: send fewer", maxEnvelopeItems)
}

// copyItem copies one bracket, name or value.
func (m *message) copyItem(in *jsontext.Decoder, out *jsontext.Encoder, data []byte) error {
	if strings.ContainsRune("{}[]", rune(in.PeekKind())) {
		bracket, err := in.ReadToken()
		if err != nil {
			return err
		}
		return out.WriteToken(bracket)
	}
	value, err := in.ReadValue()
	if err != nil {
		return err
	}
	if len(value) > maxEnvelopeValue {
		return copyCut(value, in, out)
	}
	if err := out.WriteValue(value); err != nil {
		return err
	}
	if !isAt(in, 2, "/params/arguments") {
		return nil
	}
	m.arguments, err = readInPlace(in, data)
	if err != nil {
		return err
	}
	return out.WriteValue(jsontext.Value("{}"))
}

// copyCut copies the start of a long string. Long ones that do occur, such as a
// client's icon, mean nothing to termgate; an id or a URI is refused instead.
func copyCut(value jsontext.Value, in *jsontext.Decoder, out *jsontext.Encoder) error {
	if value.Kind() != '"' || isAt(in, 1, "/id") || isAt(in, 2, "/params/uri") {
		return fmt.Errorf("%.100s is over the limit of %d bytes: send a shorter one", in.StackPointer(), maxEnvelopeValue)
	}
	var text string
	if err := unmarshal(value, &text); err != nil {
		return err
	}
	return out.WriteToken(jsontext.String(text[:min(len(text), maxEnvelopeValue)]))
}

// isAt reports whether the decoder has just read the name or value of a member.
// mcp-go refuses a member whose name differs only in letter case.
func isAt(in *jsontext.Decoder, depth int, pointer jsontext.Pointer) bool {
	return in.StackDepth() == depth && in.StackPointer() == pointer
}

// readInPlace returns the next value as a part of data, which in is reading.
func readInPlace(in *jsontext.Decoder, data []byte) (jsontext.Value, error) {
	value, err := in.ReadValue()
	if err != nil {
		return nil, err
	}
	end := int(in.InputOffset())
	return data[end-len(value) : end], nil
}

// leadingID returns the id of a message that cannot be read whole, if it comes
// near the start.
func leadingID(data []byte) json.RawMessage {
	decoder := json.NewDecoder(bytes.NewReader(data[:min(len(data), quota.SmallBytes)]))
	if _, err := decoder.Token(); err != nil {
		return nil
	}
	for {
		var value json.RawMessage
		name, err := decoder.Token()
		if err != nil || decoder.Decode(&value) != nil {
			return nil
		}
		if name == "id" && len(value) <= maxEnvelopeValue {
			return value
		}
	}
}

// refusal is the reply to a request that mcp-go never sees.
func refusal(id json.RawMessage, code int, reason string) *mcp.JSONRPCError {
	var requestID mcp.RequestId
	_ = json.Unmarshal(id, &requestID) // without one, the reply's id is null
	return new(mcp.NewJSONRPCError(requestID, code, reason, nil))
}
