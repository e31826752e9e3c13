package dbomexporter

import (
	"bytes"
	"cmp"
	"errors"
	"io"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/counterfoil-dev/counterfoil/internal/trace/tracefile"
)

// normalize returns the spans as they would be read from a file: with invalid
// UTF-8 replaced, and without those that are nested too deeply. The Collector's
// receivers do neither, and receipts must not depend on the way that spans took.
func normalize(traces ptrace.Traces) (request []byte, damage []*tracefile.Error, err error) {
	body, err := new(ptrace.ProtoMarshaler).MarshalTraces(traces)
	if err != nil {
		return nil, nil, err
	}
	if checked, err := tracefile.CheckProto(body); err == nil {
		return checked, nil, nil
	}
	reader := tracefile.NewReader(bytes.NewReader(body))
	defer reader.Close()
	for {
		chunk, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return request, damage, nil
		}
		part, unreadable := chunk.Request()
		request = append(request, part...)
		err = cmp.Or(err, unreadable)
		if damaged, ok := errors.AsType[*tracefile.Error](err); ok {
			damage = append(damage, damaged)
		} else if err != nil {
			return nil, nil, err
		}
	}
}
