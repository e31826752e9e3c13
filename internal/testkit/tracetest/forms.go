// Package tracetest writes traces in every form that tracefile reads, and draws
// random ones. It is for tests only, and shares no code with tracefile.
package tracetest

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"maps"
	"slices"
	"sync"
	"unicode/utf16"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/klauspost/compress/zstd"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// Forms returns the names that Encode takes, sorted.
func Forms() []string { return slices.Sorted(maps.Keys(forms)) }

// Encode writes requests as one file of the named form. It panics if there is
// no such form.
func Encode(form string, requests ...ptrace.Traces) []byte {
	encode, ok := forms[form]
	if !ok {
		panic("tracetest: no form named " + form)
	}
	return encode(requests)
}

type (
	encoder     = func([]ptrace.Traces) []byte
	oneEncoder  = func(ptrace.Traces) []byte
	transformer = func([]byte) []byte
)

var (
	protos    = joined(Proto, "", "", "")
	jsonLines = joined(JSON, "", "\n", "\n")
	jsonArray = joined(JSON, "[", ",", "]")
	records   = joined(then(Proto, Record), "", "", "")
	windows   = then(joined(then(JSON, pretty), "", "\n", "\n"), crlf)
)

var forms = map[string]encoder{
	"proto":              protos,
	"proto-legacy":       joined(legacyProto, "", "", ""),
	"proto-gzip":         then(protos, Gzip),
	"proto-zstd":         then(protos, Zstd),
	"records":            records,
	"records-gzip":       then(records, Gzip),
	"records-zstd":       then(records, Zstd),
	"exporter-zstd":      joined(then(then(Proto, Zstd), Record), "", "", ""),
	"exporter-zstd-json": joined(then(then(JSON, Zstd), Record), "", "", ""),

	"json":               func(r []ptrace.Traces) []byte { return JSON(Merge(r...)) },
	"json-concatenated":  joined(JSON, "", "", ""),
	"json-pretty":        joined(then(JSON, pretty), "", "\n", "\n"),
	"json-array":         jsonArray,
	"json-array-pretty":  then(jsonArray, pretty),
	"json-base64-names":  joined(respelled(protoJSONStyle), "", "\n", ""),
	"json-snake-case":    joined(respelled(snakeStyle), "", "\n", ""),
	"json-tempo":         joined(respelled(tempoStyle), `{"trace":`, "}\n"+`{"trace":`, "}"),
	"json-odd":           joined(respelled(oddStyle), "", "\n", ""),
	"json-windows":       then(windows, func(b []byte) []byte { return append([]byte("\uFEFF"), b...) }),
	"json-utf16le-bom":   then(windows, wide(binary.LittleEndian)),
	"json-utf16be-bom":   then(jsonArray, wide(binary.BigEndian)),
	"jsonl":              jsonLines,
	"jsonl-blank-lines":  joined(JSON, "\n\r\n", "\r\n \r\n", "\r\n\r\n"),
	"jsonl-gzip":         then(jsonLines, Gzip),
	"jsonl-gzip-members": joined(then(then(JSON, line), Gzip), "", "", ""),
	"jsonl-zstd-frames":  joined(then(then(JSON, line), Zstd), "", "", ""),
}

func joined(encode oneEncoder, before, between, after string) encoder {
	return func(requests []ptrace.Traces) []byte {
		out := []byte(before)
		for i, request := range requests {
			if i > 0 {
				out = append(out, between...)
			}
			out = append(out, encode(request)...)
		}
		return append(out, after...)
	}
}

func then[T any](encode func(T) []byte, transform transformer) func(T) []byte {
	return func(in T) []byte { return transform(encode(in)) }
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Proto returns one protobuf request.
func Proto(traces ptrace.Traces) []byte {
	return must(new(ptrace.ProtoMarshaler).MarshalTraces(traces))
}

// JSON returns one JSON request as the Collector writes it.
func JSON(traces ptrace.Traces) []byte {
	return must(new(ptrace.JSONMarshaler).MarshalTraces(traces))
}

// Record puts data behind its length, as the Collector's file exporter does.
func Record(data []byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(data))), data...)
}

var gzipWriters = sync.Pool{New: func() any { return must(gzip.NewWriterLevel(nil, gzip.BestSpeed)) }}

// Gzip compresses data as one member.
func Gzip(data []byte) []byte {
	var out bytes.Buffer
	w := gzipWriters.Get().(*gzip.Writer)
	defer gzipWriters.Put(w)
	w.Reset(&out)
	must(w.Write(data))
	must(0, w.Close())
	return out.Bytes()
}

var zstdEncoder = sync.OnceValue(func() *zstd.Encoder { return must(zstd.NewWriter(nil)) })

// Zstd compresses data as one frame.
func Zstd(data []byte) []byte { return zstdEncoder().EncodeAll(data, nil) }

// Merge returns one request with a copy of everything in requests.
func Merge(requests ...ptrace.Traces) ptrace.Traces {
	merged := ptrace.NewTraces()
	for _, request := range requests {
		for _, resource := range request.ResourceSpans().All() {
			resource.CopyTo(merged.ResourceSpans().AppendEmpty())
		}
	}
	return merged
}

func line(data []byte) []byte { return append(data, '\n') }

func crlf(data []byte) []byte { return bytes.ReplaceAll(data, []byte("\n"), []byte("\r\n")) }

func pretty(data []byte) []byte {
	value := jsontext.Value(data)
	must(0, value.Indent(jsontext.WithIndent("  ")))
	return value
}

func wide(order binary.AppendByteOrder) transformer {
	return func(data []byte) (out []byte) {
		for _, unit := range utf16.Encode([]rune("\uFEFF" + string(data))) {
			out = order.AppendUint16(out, unit)
		}
		return out
	}
}
