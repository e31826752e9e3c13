package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
)

const aCall = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"search","arguments":{"query":"x"}}}`

var ambiguous = []string{
	`{"jsonrpc":"2.0","id":1,"method":"ping","method":"tools/call","params":{"name":"a"}}`,
	`{"jsonrpc":"2.0","id":1,"method":"ping","Method":"tools/call","params":{"name":"a"}}`,
	`{"jsonrpc":"2.0","id":1,"method":"ping","m\u0065thod":"tools/call","params":{"name":"a"}}`,
	`{"jsonrpc":"2.0","id":1,"METHOD":"tools/call","result":{}}`,
	`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a"},"paramſ":{"name":"b"}}`,
	`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"search","name":"remove_tags"}}`,
	`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"search","Name":"remove_tags"}}`,
	`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a","Arguments":{"urn":"b"}}}`,
	`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a","arguments":{"urn":"a","URN":"b"}}}`,
	`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a","arguments":{"x":[{"urn":"a","urn":"b"}]}}}`,
	`{"jsonrpc":"2.0","id":1,"method":"Tools/Call","params":{"name":"a"}}`,
	`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a"},"result":{}}`,
	`{"jsonrpc":"2.0","id":null,"method":"tools/call","params":{"name":"a"}}`,
	`{"jsonrpc":"2.0","id":1,"id":2,"method":"ping"}`,
	"{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"tools/call\",\"params\":{\"name\":\"a\xff\"}}",
	`"tools/call"`,
}

func TestPitfall3NamesAreMatchedExactly(t *testing.T) {
	for _, text := range ambiguous {
		_, fault := Parse([]byte(text))
		require.NotNil(t, fault, text)
		require.Equal(t, InvalidRequest, fault.Code, text)
		require.NotNil(t, fault.Response(), text)
	}
	for text, code := range map[string]int{
		aCall + aCall: ParseError, aCall[:40]: ParseError, "": ParseError,
		strings.Replace(aCall, "search", strings.Repeat("x", maxToolName+1), 1):                InvalidParams,
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":["a"]}`:                        InvalidParams,
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a","arguments":"x"}}`: InvalidParams,
	} {
		_, fault := Parse([]byte(text))
		require.Equal(t, code, fault.Code, text)
	}
	m, fault := Parse([]byte(aCall))
	require.Nil(t, fault)
	require.Equal(t, "search", m.Params.Text("name"))
}

func TestKeysFollowTheIdsType(t *testing.T) {
	require.NotEqual(t, Key([]byte(`1`)), Key([]byte(`"1"`)))
	for a, b := range map[string]string{`1`: `1.0`, `"a"`: `"\u0061"`, `0`: `-0`, `9007199254740992`: `9007199254740993`} {
		require.Equal(t, Key([]byte(a)), Key([]byte(b)))
	}
	require.Empty(t, Key([]byte(`null`)))
}

func TestPitfall9AnOverlongFrameIsReportedAndSkipped(t *testing.T) {
	long := strings.Repeat("x", 100_000)
	frames := NewReader(strings.NewReader("\ufeffa\r\n\n"+long+"\n"+long+"y\nlast"), len(long))
	for _, want := range []any{"a", long, ErrTooLarge, "last", io.EOF} {
		if frame, err := frames.Frame(); err != nil {
			require.Equal(t, want, err)
		} else {
			require.Equal(t, want, string(frame))
		}
	}
}

func TestEvents(t *testing.T) {
	events := NewReader(strings.NewReader(": hello\r\n\r\nid: 1\ndata:\n\nevent: message\ndata: {\ndata:}\n\ndata: cut"), 100)
	data, err := events.Event()
	require.NoError(t, err)
	require.JSONEq(t, "{}", string(data))
	_, err = events.Event()
	require.ErrorIs(t, err, io.EOF)
}

func TestHeadersMirrorTheArguments(t *testing.T) {
	m, _ := Parse([]byte(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a","arguments":{"region":"süd","n":3,"in":{"on":true}}}}`))
	require.Nil(t, m.TakeHeaders(http.Header{"Mcp-Param-Region": {"north"}, "Authorization": {"Bearer x"}, "Cookie": {"a=b"}}))
	m.MirrorArguments([]byte(`{"properties":{"region":{"x-mcp-header":"Region"},"n":{"x-mcp-header":"N"},"in":{"properties":{"on":{"x-mcp-header":"On"}}}}}`))
	require.Equal(t, http.Header{"Mcp-Param-Region": {"=?base64?c8O8ZA==?="}, "Mcp-Param-N": {"3"}, "Mcp-Param-On": {"true"}}, m.Header)
}

// FuzzFrames checks that a decoder which folds case reads every accepted message as we do.
func FuzzFrames(f *testing.F) {
	for _, text := range append(ambiguous, aCall, "data: "+aCall+"\n\n", "["+aCall+"]") {
		f.Add([]byte(text + "\r\n" + aCall))
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		const limit = 200
		for events := NewReader(bytes.NewReader(stream), limit); ; {
			if _, err := events.Event(); err != nil {
				break
			}
		}
		for frames := NewReader(iotest.HalfReader(bytes.NewReader(stream)), limit); ; {
			frame, err := frames.Frame()
			if errors.Is(err, io.EOF) {
				return
			}
			require.LessOrEqual(t, len(frame), limit)
			m, fault := Parse(frame)
			if fault != nil {
				require.True(t, json.Valid(fault.Response().Raw))
				continue
			}
			var folded struct {
				Method string
				Params json.RawMessage
			}
			line := OneLine(m.Raw)
			require.Equal(t, len(line)-1, bytes.IndexAny(line, "\r\n"))
			require.NoError(t, json.Unmarshal(line, &folded))
			require.Equal(t, folded.Method, m.Method)
			if m.Method == CallTool {
				var params struct{ Name string }
				require.NoError(t, json.Unmarshal(folded.Params, &params))
				require.Equal(t, params.Name, m.Params.Text("name"))
			}
		}
	})
}
