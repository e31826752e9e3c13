// Package loadgen measures a real counterfoil serve under load. It starts the
// server itself, on loopback, and sends it a fixed number of runs.
package loadgen

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/engine/compiler"
	"github.com/counterfoil-dev/counterfoil/internal/trace/tracefile"
)

// A Shape is the spans of a trace folder, to be sent again and again.
type Shape struct {
	traces  ptrace.Traces
	encoded []byte
	// ids are where trace and span ids lie in encoded.
	ids []place
	// runs is how many receipts one copy makes.
	runs int
}

type place struct{ offset, size int }

// ReadShape reads the files in dir whose names start with a digit.
func ReadShape(dir string) (*Shape, error) {
	s := &Shape{traces: ptrace.NewTraces()}
	paths, _ := filepath.Glob(filepath.Join(dir, "[0-9]*"))
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		for traces, err := range tracefile.Read(bytes.NewReader(data)) {
			if err != nil {
				return nil, fmt.Errorf("%s: %w", path, err)
			}
			traces.ResourceSpans().MoveAndAppendTo(s.traces.ResourceSpans())
		}
	}
	anyKey, err := dbom.NewCommitmentKey([]byte(rand.Text() + rand.Text())[:32])
	if err != nil {
		return nil, err
	}
	comp, err := compiler.New(anyKey, compiler.Settings{})
	if err != nil {
		return nil, err
	}
	facts, _ := comp.Reduce(s.traces)
	for _, run := range compiler.Group(facts) {
		s.runs++
		if run.Waiting() {
			return nil, errors.New(dir + " has a run that never ends, which would wait for the time-out; choose another folder")
		}
	}
	if s.runs == 0 {
		return nil, errors.New(dir + " has no run in files named like 001.pb; choose a folder of testdata/traces")
	}
	if s.encoded, err = new(ptrace.ProtoMarshaler).MarshalTraces(s.traces); err != nil {
		return nil, err
	}
	s.findIDs()
	return s, nil
}

func (s *Shape) findIDs() {
	ids := map[string]bool{}
	for _, resource := range s.traces.ResourceSpans().All() {
		for _, scope := range resource.ScopeSpans().All() {
			for _, span := range scope.Spans().All() {
				trace := span.TraceID()
				id := span.SpanID()
				ids[string(trace[:])], ids[string(id[:])] = true, true
			}
		}
	}
	for id := range ids {
		field := append([]byte{byte(len(id))}, id...)
		for at := 0; ; {
			found := bytes.Index(s.encoded[at:], field)
			if found < 0 {
				break
			}
			at += found + len(field)
			s.ids = append(s.ids, place{at - len(id), len(id)})
		}
	}
}

// Append adds a copy with fresh ids to a protobuf request.
func (s *Shape) Append(request []byte) []byte {
	var mask [16]byte
	_, _ = rand.Read(mask[:])
	request = append(request, s.encoded...)
	added := request[len(request)-len(s.encoded):]
	for _, id := range s.ids {
		for i := range id.size {
			added[id.offset+i] ^= mask[i]
		}
	}
	return request
}
