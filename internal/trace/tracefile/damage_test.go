package tracefile_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/tracetest"
	"github.com/counterfoil-dev/counterfoil/internal/trace/tracefile"
)

// spansOf counts the spans read of each trace.
func (r result) spansOf(n int) (count int) {
	for _, span := range r.spans() {
		count += strings.Count(span, traceID(n).String())
	}
	return count
}

func (r result) lost() (ids []pcommon.TraceID) {
	for _, bad := range r.errors {
		ids = append(ids, bad.Traces...)
	}
	return ids
}

func requireOneError(t *testing.T, got result, place, cause string) {
	t.Helper()
	require.Len(t, got.errors, 1, "seems to be %q", got.seems)
	require.Contains(t, got.errors[0].Place, place)
	require.Contains(t, got.errors[0].Cause, cause)
	require.NotContains(t, got.errors[0].Error(), canary)
}

func TestCutShortAnywhere(t *testing.T) {
	testenv.Long(t)
	first, second := batch(1, 2, 10), batch(2, 3, 10)
	for _, form := range tracetest.Forms() {
		file := tracetest.Encode(form, first, second)
		oneRequest := len(tracetest.Encode(form, first))
		plain := !strings.Contains(form, "zstd") && !strings.Contains(form, "gzip")
		for cut := 40; cut < len(file); cut += 7 {
			got, at := readAll(t, file[:cut]), fmt.Sprint(form, " cut at ", cut)
			if len(got.errors) == 0 { // only between requests, or in the last line break
				require.Contains(t, []int{2, 5}, got.traces.SpanCount(), at)
				require.True(t, cut > oneRequest-10 && cut < oneRequest+10 || cut > len(file)-10, at)
				continue
			}
			require.Len(t, got.errors, 1, at)
			require.NotContains(t, got.errors[0].Error(), canary, at)
			if !strings.Contains(form, "utf16") { // half a character is not JSON
				require.Contains(t, got.errors[0].Cause, "cut short", at)
			}
			if plain && cut > oneRequest+10 && form != "json-odd" {
				require.Equal(t, 2, got.spansOf(1), at)
			}
			for trace, whole := range map[int]int{1: 2, 2: 3} {
				if n := got.spansOf(trace); n > 0 && n < whole {
					require.Contains(t, got.lost(), traceID(trace), at)
				}
			}
		}
	}
}

func TestDamagedLineLosesNoOther(t *testing.T) {
	line := func(n int) string { return string(tracetest.JSON(batch(n, 2, 10))) }
	victim := line(9)
	damages := map[string]string{
		"front lost":    victim[30:],
		"quote lost":    strings.Replace(victim, `"chat"`, `"chat`, 1),
		"brace lost":    strings.Replace(victim, `"spans":[{`, `"spans":[`, 1),
		"extra bracket": "[" + victim[:len(victim)-1],
		"zeroed":        "\x00\x00\x00\x00\x00\x00\x00\x00" + victim[8:],
		"wrong type":    strings.Replace(victim, `"name":"chat"`, `"name":["`+canary+`"]`, 1),
		"misspelt":      strings.Replace(victim, `resourceSpans`, `resourceSpams`, 1),
		"list repeated": strings.Replace(victim, `{"resourceSpans":`, `{"batches":[],"resourceSpans":`, 1),
		"not a list":    strings.Replace(victim, `"scopeSpans":[`, `"scopeSpans":{"a":[`, 1) + "}",
		"prose":         "exporting " + canary,
	}
	for cut := 1; cut < len(victim); cut++ {
		damages[fmt.Sprint("cut at ", cut)] = victim[:cut]
	}
	for name, damaged := range damages {
		for position := range 3 {
			lines := slices.Insert([]string{line(1), line(2)}, position, damaged)
			got, at := readAll(t, strings.Join(lines, "\n")+"\n"), fmt.Sprint(name, " in line ", position+1)
			require.Equal(t, []int{2, 2}, []int{got.spansOf(1), got.spansOf(2)}, at)
			require.NotEmpty(t, got.errors, at)
			require.Contains(t, got.errors[0].Place, "line ", at)
			if position < 2 {
				require.Contains(t, got.errors[0].Place, fmt.Sprintf("line %d,", position+1), at)
			}
			require.NotContains(t, got.errors[0].Error(), canary, at)
			wholeEntry := name == "extra bracket" || strings.HasPrefix(name, "cut") && len(damaged) >= len(victim)-len("]}")
			if strings.Contains(damaged, traceID(9).String()) && !wholeEntry {
				require.Equal(t, []pcommon.TraceID{traceID(9)}, slices.Compact(got.lost()), at)
			}
		}
	}
}

func TestDamagedRequestInPrettyArray(t *testing.T) {
	file := string(tracetest.Encode("json-array-pretty", batch(1, 1, 0), batch(2, 1, 0), batch(3, 1, 0)))
	id := traceID(2).String()
	got := readAll(t, strings.Replace(file, id+`"`, id, 1))
	line := 1 + strings.Count(file[:strings.Index(file, id)], "\n")
	requireOneError(t, got, fmt.Sprintf("line %d,", line), "quote is missing")
	require.Equal(t, []int{1, 0, 1}, []int{got.spansOf(1), got.spansOf(2), got.spansOf(3)})
}

func TestDamagedRecordLosesNoOther(t *testing.T) {
	good := func(n int) []byte { return tracetest.Record(tracetest.Proto(batch(n, 2, 10))) }
	victim := tracetest.Proto(batch(9, 2, 10))
	squeezed := tracetest.Zstd(victim)
	squeezed[len(squeezed)-1] ^= 1
	for name, damaged := range map[string][]byte{
		"cut":        victim[:len(victim)-60],
		"bad tag":    append([]byte{0x0F}, victim[1:]...),
		"other tag":  append([]byte{0x2A}, victim[1:]...),
		"wrong type": bytes.Replace(victim, []byte("\x2a\x04chat"), []byte("\x42\x04chat"), 1),
		"checksum":   squeezed,
	} {
		t.Run(name, func(t *testing.T) {
			got := readAll(t, slices.Concat(good(1), tracetest.Record(damaged), good(2)))
			requireOneError(t, got, fmt.Sprint("record 2 at byte ", len(good(1))), "again")
			require.Equal(t, []int{2, 2}, []int{got.spansOf(1), got.spansOf(2)})
			if name != "checksum" { // which zstd tests before it yields anything
				require.Equal(t, []pcommon.TraceID{traceID(9)}, got.lost())
			}
		})
	}
}

func TestFailedChecksumTaintsWhatWasRead(t *testing.T) {
	file := tracetest.Encode("jsonl-gzip", batch(1, 1, 200_000), batch(2, 1, 10))
	got := readAll(t, append(slices.Clone(file), "trailing rubbish"...))
	requireOneError(t, got, "line 3", "what follows")
	require.Empty(t, got.lost())

	file[len(file)-6] ^= 1
	got = readAll(t, file)
	requireOneError(t, got, "line 3", "damaged")
	require.Equal(t, []pcommon.TraceID{traceID(1), traceID(2)}, got.lost())
}

func TestReadError(t *testing.T) {
	for _, form := range []string{"jsonl", "proto", "records", "jsonl-gzip", "json-utf16le-bom"} {
		file := bytes.NewReader(tracetest.Encode(form, batch(1, 2, 10)))
		got := read(t, io.MultiReader(file, iotest.ErrReader(errors.New("disk on fire"))))
		requireOneError(t, got, "", "disk on fire")
		require.Equal(t, 2, got.spansOf(1), form)
	}
	requireOneError(t, read(t, iotest.ErrReader(errors.New("is a directory"))), "", "is a directory")
}

func TestNotTraces(t *testing.T) {
	logsJSON, logsProto, metricsJSON, metricsProto := otherSignals(t, 10)
	capturedLogs := readFile(t, testenv.Path("testdata", "traces", "openai-sdk-otel-logs", "logs", "001.pb"))
	vector := func(name string) string {
		return string(readFile(t, testenv.Path("testdata", "vectors", "dbom-v1", name)))
	}
	id := traceID(1).String()
	for seems, files := range map[string][]string{
		"an empty file": {"", "\uFEFF", " \r\n\n", "\xFF\xFE"},
		"OTLP logs": {
			string(logsJSON), string(logsProto), string(capturedLogs), string(tracetest.Record(logsProto)),
			string(logsJSON) + "\n" + string(logsJSON[:40]),
		},
		"OTLP metrics":          {string(metricsJSON), string(metricsProto)},
		"a Counterfoil receipt": {vector("valid.dbom.json"), vector("bundle-one.jsonl")},
		"a Jaeger export":       {`{"data":[{"traceID":"` + id + `","spans":[{"operationName":"chat"}]}]}`},
		"Zipkin JSON":           {`[{"traceId":"` + id + `","id":"01","localEndpoint":{}}]`},
		"the console exporter's output": {
			"{\n \"name\": \"chat\",\n \"context\": {\"trace_id\": \"0x" + id + "\"},\n \"parent_id\": null\n}",
			"{\n  traceId: '" + id + "',\n  id: '01'\n}",
		},
		"JSON with no spans": {
			"{}", "[]", "[1,2]", `{"resourceSpans":[]}`, `{"resourceSpans":[{"scopeSpans":[{"spans":[]}]}]}`,
			`{"batches":3}`, `{"level":"info","traceId":"` + id + `"}`, vector("trust.json"),
		},
		"text that is not valid JSON":               {"[section]\nkey = value\n", "{a: 1}"},
		"plain text":                                {"notes\n", "\nabc\n", "abcd\n\n", "名前", vector("README.md"), `info "traceId":"` + id + `"`},
		"a zip archive":                             {"PK\x03\x04" + string(tracetest.JSON(batch(1, 1, 0)))},
		"UTF-32 text, which must be saved as UTF-8": {"\xFF\xFE\x00\x00{\x00\x00\x00"},
		"binary data": {
			"\x01\x02\x03\x04\x05\x06\x07\x08", "\x89PNG\r\n\x1a\n\x00\x00", "\x00\x00\x00\x01Bud1\x00\x00",
			"\x00\x05\x16\x07\x00\x02\x00\x00Mac OS X", "\x7FELF\x02\x01\x01\x00", "SQLite format 3\x00\x10\x00",
		},
	} {
		for _, file := range files {
			for _, form := range []string{file, string(tracetest.Gzip([]byte(file)))} {
				got := readAll(t, form)
				require.Empty(t, got.errors, "%.80q", file)
				require.Equal(t, seems, got.seems, "%.80q", file)
			}
		}
	}

	for _, body := range [][]byte{capturedLogs, metricsProto} {
		_, err := tracefile.DecodeProto(body)
		require.ErrorAs(t, err, new(*tracefile.NotTracesError))
	}
	_, err := tracefile.DecodeJSON(logsJSON)
	require.Equal(t, &tracefile.NotTracesError{Seems: "OTLP logs"}, err)
}

func TestUTF16WithNoMarkIsAnError(t *testing.T) {
	for form, lineFeed := range map[string]string{"json-utf16le-bom": "\n\x00", "json-utf16be-bom": "\x00\n"} {
		unmarked := tracetest.Encode(form, batch(1, 1, 0))[2:]
		for _, file := range [][]byte{unmarked, append([]byte(lineFeed), unmarked...)} {
			requireOneError(t, readAll(t, file), "line 1, column 1", "no byte-order mark")
			requireOneError(t, readAll(t, tracetest.Gzip(file)), "line 1, column 1", "no byte-order mark")
			_, err := tracefile.DecodeJSON(file)
			require.ErrorContains(t, err, "no byte-order mark")
		}
	}
}

func TestReadEndsAtTheFirstError(t *testing.T) {
	line := string(tracetest.JSON(batch(1, 2, 10))) + "\n"
	for file, want := range map[string][]bool{line: {false}, line + "{]\n" + line: {false, true}, "notes": {true}} {
		var failed []bool
		for traces, err := range tracefile.Read(strings.NewReader(file)) {
			failed = append(failed, err != nil)
			require.Equal(t, err == nil, traces.SpanCount() == 2)
		}
		require.Equal(t, want, failed)
	}
}
