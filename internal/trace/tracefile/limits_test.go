package tracefile_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/tracetest"
	"github.com/counterfoil-dev/counterfoil/internal/trace/tracefile"
)

const endless = math.MaxInt32

// repeated streams opening, count units and closing without holding them.
func repeated[T string | []byte](opening, unit T, count int, closing T) io.Reader {
	block := bytes.Repeat([]byte(unit), 1+32<<10/len(unit))
	middle := io.LimitReader(&cycle{block: block}, int64(count)*int64(len(unit)))
	return io.MultiReader(bytes.NewReader([]byte(opening)), middle, bytes.NewReader([]byte(closing)))
}

type cycle struct {
	block []byte
	pos   int
}

func (c *cycle) Read(p []byte) (int, error) {
	n := copy(p, c.block[c.pos:])
	c.pos = (c.pos + n) % len(c.block)
	return n, nil
}

func TestBombsAreRefused(t *testing.T) {
	testenv.Long(t)
	mebibyte := func(unit string) []byte { return bytes.Repeat([]byte(unit), 1<<20/len(unit)) }
	good := tracetest.JSON(batch(1, 1, 0))
	hugeWindow := []byte{0x28, 0xB5, 0x2F, 0xFD, 0, 20 << 3, 1, 0, 0}
	emptySpans := tracetest.Field(1, tracetest.Field(2, tracetest.Field(2, []byte("\x30\x01")), bytes.Repeat([]byte{0x12, 0}, 100_000)))
	for name, bomb := range map[string]struct {
		in    io.Reader
		cause string
	}{
		"gzip zeros":        {repeated(nil, tracetest.Gzip(mebibyte("\x00")), endless, nil), "64 MiB"},
		"zstd spaces":       {repeated(nil, tracetest.Zstd(mebibyte(" ")), endless, nil), "64 MiB"},
		"blank lines":       {repeated(string(good), "\n", endless, ""), "64 MiB"},
		"empty requests":    {repeated(string(good), "{}", endless, ""), "65,536"},
		"empty entries":     {repeated(`{"resourceSpans":[`, "{},", endless, ""), "65,536"},
		"endless string":    {repeated(spanOpening+`"name":"`, "a", endless, ""), "64 MiB"},
		"brackets":          {repeated("", "[", 1<<20, ""), "nested too deeply"},
		"unknown nesting":   {strings.NewReader(withMembers(`"x":` + strings.Repeat("[", 300) + strings.Repeat("]", 300))), "nested too deeply"},
		"zeros in a record": {bytes.NewReader(tracetest.Record(bytes.Repeat(tracetest.Zstd(mebibyte("\x00")), 1000))), "not valid"},
		"twice compressed":  {bytes.NewReader(tracetest.Gzip(tracetest.Zstd(good))), "more than once"},
		"zstd window":       {bytes.NewReader(hugeWindow), "window is larger"},
		"record length":     {strings.NewReader("\xFF\xFF\xFF\xFF\x0A\x02\x12\x00"), "64 MiB"},
		"entry length":      {strings.NewReader("\x0A\xFF\xFF\xFF\xFF\xFF\x0F\x12\x00"), "64 MiB"},
		"empty spans":       {bytes.NewReader(emptySpans), "too many elements"},
	} {
		t.Run(name, func(t *testing.T) {
			counted := &io.LimitedReader{R: bomb.in, N: 5 * tracefile.MaxRequest}
			got := read(t, counted)
			require.NotEmpty(t, got.errors, got.seems)
			require.Contains(t, got.errors[0].Cause, bomb.cause)
			require.Positive(t, counted.N, "it read on and on")
		})
	}
}

func TestReadingGoesOnAfterAnOversizedSpan(t *testing.T) {
	const size = tracefile.MaxRequest + 1
	next := batch(2, 1, 0)
	id := traceID(1)
	ids := slices.Concat(tracetest.Field(1, id[:]), tracetest.Field(2, []byte("12345678")))
	// around opens a protobuf field that holds opening and the long name after it.
	around := func(number byte, opening []byte) []byte {
		return append(binary.AppendUvarint([]byte{number<<3 | 2}, uint64(len(opening)+size)), opening...)
	}
	for name, in := range map[string]io.Reader{
		"JSON":     repeated(spanOpening+`"name":"`, "a", size, "\"}]}]}]}\n"+string(tracetest.JSON(next))),
		"protobuf": repeated(around(1, around(2, around(2, append(ids, around(5, nil)...)))), []byte("a"), size, tracetest.Proto(next)),
	} {
		t.Run(name, func(t *testing.T) {
			got := read(t, in)
			requireOneError(t, got, "", "64 MiB")
			require.Equal(t, []pcommon.TraceID{id}, got.lost())
			require.Equal(t, tracetest.Spans(next), got.spans())
		})
	}
}

// frameAll returns the bytes framed, the errors, and the most heap in use.
func frameAll(in io.Reader) (size int, errs []error, heap int64) {
	live := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	live() // empties the pools
	before := live()
	r := tracefile.NewReader(in)
	for n := 0; ; n++ {
		chunk, err := r.Next()
		if errors.Is(err, io.EOF) {
			return size, errs, heap
		} else if err != nil {
			errs = append(errs, err)
		}
		size += chunk.Size()
		if n%100 == 0 {
			heap = max(heap, live()-before)
		}
	}
}

func TestMemoryDoesNotGrowWithTheFile(t *testing.T) {
	testenv.Long(t)
	const count = 1000 // of 70 kB
	request := batch(1, 7, 10_000)
	json, proto := tracetest.JSON(request), tracetest.Proto(request)
	entry := string(json[len(`{"resourceSpans":[`) : len(json)-2])
	for name, in := range map[string]io.Reader{
		"lines":         repeated("", string(json)+"\n", count, ""),
		"document":      repeated(`{"resourceSpans":[`, entry+",", count, entry+"]}"),
		"array":         repeated("[", string(tracetest.Encode("json-pretty", request))+",", count, "{}]"),
		"protobuf":      repeated(nil, proto, count, nil),
		"one record":    repeated(binary.BigEndian.AppendUint32(nil, uint32(count*len(proto))), proto, count, nil),
		"exporter zstd": repeated(nil, tracetest.Encode("exporter-zstd", request), count, nil),
	} {
		size, errs, heap := frameAll(in)
		require.Empty(t, errs, name)
		require.Greater(t, size, tracefile.MaxRequest, name)
		require.Less(t, heap, int64(8<<20), name)
	}
}

func TestOneScopeLargerThanTheLimit(t *testing.T) {
	span := `{"traceId":"` + traceID(1).String() + `","name":"` + strings.Repeat("x", 100_000) + `"},`
	file := func(closing string) io.Reader {
		return repeated(`{"resourceSpans":[{"schemaUrl":"a","scopeSpans":[{"spans":[`, span, 900, closing)
	}
	size, errs, heap := frameAll(file(`null],"schemaUrl":""}]}]}`))
	require.Empty(t, errs)
	require.Greater(t, size, 900*100_000)
	require.Less(t, heap, int64(tracefile.MaxRequest*5/4))

	_, errs, _ = frameAll(file(`null],"schemaUrl":"b"}]}]}`))
	require.Len(t, errs, 1)
	var bad *tracefile.Error
	require.ErrorAs(t, errs[0], &bad)
	require.Contains(t, bad.Cause, "write it before them")
	require.Equal(t, []pcommon.TraceID{traceID(1)}, bad.Traces)
}

func TestCloseBeforeTheEnd(t *testing.T) {
	for _, form := range []string{"jsonl", "json-pretty", "proto", "records", "jsonl-gzip", "exporter-zstd"} {
		r := tracefile.NewReader(repeated(nil, tracetest.Encode(form, batch(1, 3, 1000)), endless, nil))
		_, err := r.Next()
		require.NoError(t, err, form)
		r.Close()
		_, err = r.Next()
		require.Equal(t, io.EOF, err, form)
	}
}
