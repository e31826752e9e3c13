package tracefile_test

import (
	"bytes"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/tracetest"
	"github.com/counterfoil-dev/counterfoil/internal/trace/tracefile"
)

func seed(f *testing.F, forms ...string) {
	for _, form := range forms {
		f.Add(tracetest.Encode(form, batch(1, 1, 0), batch(2, 1, 0)))
	}
}

// FuzzReader: any input gives spans or an error, and none is quoted.
func FuzzReader(f *testing.F) {
	seed(f, tracetest.Forms()...)
	f.Fuzz(func(t *testing.T, file []byte) {
		got := readAll(t, file)
		for _, bad := range got.errors {
			require.NotEmpty(t, bad.Cause)
			require.NotContains(t, bad.Error(), canary)
		}
		if len(got.errors) == 0 {
			require.Equal(t, got.spans(), read(t, iotest.OneByteReader(bytes.NewReader(file))).spans())
		}
	})
}

// FuzzDecodeJSON: the framer finds the spans that the decoder alone does.
func FuzzDecodeJSON(f *testing.F) {
	seed(f, "json", "json-array-pretty", "json-tempo", "json-odd", "json-snake-case")
	f.Add([]byte(withMembers(attribute(nested(3)) + `,"flags":1.0e1,"name":"\ud83d"`)))
	f.Fuzz(func(t *testing.T, body []byte) {
		traces, err := tracefile.DecodeJSON(body)
		if err != nil {
			require.NotContains(t, err.Error(), canary)
			return
		}
		if got := readAll(t, body); len(got.errors) == 0 {
			require.Equal(t, tracetest.Spans(traces), got.spans())
		}
	})
}

// FuzzDecodeProto: what is accepted survives another encoding.
func FuzzDecodeProto(f *testing.F) {
	seed(f, "proto", "proto-legacy")
	f.Fuzz(func(t *testing.T, body []byte) {
		traces, err := tracefile.DecodeProto(body)
		if err != nil {
			require.NotContains(t, err.Error(), canary)
			return
		}
		var again ptrace.Traces
		if again, err = tracefile.DecodeJSON(tracetest.JSON(traces)); err != nil {
			require.ErrorContains(t, err, "too many elements")
			return
		}
		require.Equal(t, tracetest.Spans(traces), tracetest.Spans(again))
	})
}
