package tracefile_test

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/tracetest"
	"github.com/counterfoil-dev/counterfoil/internal/trace/otlpwire"
	"github.com/counterfoil-dev/counterfoil/internal/trace/tracefile"
)

type eventNames []string

func (*eventNames) VisitScope(*otlpwire.Scope)   {}
func (*eventNames) VisitSpan(*otlpwire.Span)     {}
func (n *eventNames) VisitLog(log *otlpwire.Log) { *n = append(*n, log.Event) }

func eventsOf(t *testing.T, request []byte) (names eventNames) {
	require.True(t, new(otlpwire.Reader).Read(string(request), &names))
	return names
}

func logsWith(t *testing.T, fill func(body pcommon.Value)) (json, proto []byte) {
	logs := plog.NewLogs()
	records := logs.ResourceLogs().AppendEmpty().ScopeLogs().AppendEmpty().LogRecords()
	for _, name := range []string{"gen_ai.user.message", "login", "gen_ai.choice"} {
		record := records.AppendEmpty()
		record.SetEventName(name)
		record.SetTraceID(traceID(1))
		record.SetSpanID(pcommon.SpanID{1})
	}
	fill(records.At(0).Body())
	json, err := new(plog.JSONMarshaler).MarshalLogs(logs)
	require.NoError(t, err)
	proto, err = new(plog.ProtoMarshaler).MarshalLogs(logs)
	require.NoError(t, err)
	return json, proto
}

func TestEventsInEveryForm(t *testing.T) {
	want := eventNames{"gen_ai.user.message", "gen_ai.choice"}
	for _, size := range []int{10, 2 << 20} {
		json, proto := logsWith(t, func(body pcommon.Value) { body.SetStr(strings.Repeat("x", size)) })
		for name, file := range map[string][]byte{
			"JSON": json, "protobuf": proto, "gzip": tracetest.Gzip(proto), "a record": tracetest.Record(tracetest.Zstd(json)),
			"with a mark and CRLF": slices.Concat([]byte("\uFEFF"), json, []byte("\r\n")),
			"among spans":          slices.Concat(tracetest.JSON(batch(1, 1, 0)), []byte("\n"), json, []byte("\n"), tracetest.JSON(batch(2, 1, 0))),
		} {
			var got eventNames
			reader := tracefile.NewReader(bytes.NewReader(file))
			for chunk, err := reader.Next(); !errors.Is(err, io.EOF); chunk, err = reader.Next() {
				if err != nil {
					require.Equal(t, &tracefile.NotTracesError{Seems: "OTLP logs", HasEvents: true}, err, name)
				}
				request, err := chunk.Request()
				require.NoError(t, err, name)
				got = append(got, eventsOf(t, request)...)
			}
			require.Equal(t, want, got, name)
		}
		for isJSON, body := range map[bool][]byte{true: json, false: proto} {
			request, err := tracefile.ReadLogs(body, isJSON)
			require.NoError(t, err)
			require.Equal(t, want, eventsOf(t, request.Proto))
			_, err = tracefile.ReadLogs(body[:len(body)-9], isJSON)
			require.ErrorIs(t, err, tracefile.ErrNotLogs)
		}
	}
	_, err := tracefile.ReadLogs(tracetest.JSON(batch(1, 1, 0)), true)
	require.ErrorIs(t, err, tracefile.ErrNotLogs)
}

func TestABadEventIsRefusedAlone(t *testing.T) {
	_, proto := logsWith(t, func(body pcommon.Value) {
		for range 40 {
			body = body.SetEmptySlice().AppendEmpty()
		}
	})
	request, err := tracefile.ReadLogs(proto, false)
	require.NoError(t, err)
	require.Equal(t, eventNames{"gen_ai.choice"}, eventsOf(t, request.Proto))
	require.Equal(t, []pcommon.TraceID{traceID(1)}, request.Damaged)
	require.Equal(t, 1, request.Refused)
}
