package tracefile

import (
	"bytes"

	"google.golang.org/protobuf/encoding/protowire"
)

// A signal is what a protobuf request carries. Traces, logs and metrics share
// their envelope, so only the innermost records tell them apart.
type signal string

const (
	signalNone    signal = ""
	signalTraces  signal = "OTLP traces" // or damage, which decoding will place
	signalLogs    signal = "OTLP logs"
	signalMetrics signal = "OTLP metrics"
	// signalProfiles is recognised in JSON only: its protobuf is not stable.
	signalProfiles signal = "OTLP profiles"
)

// signalOf judges the fields of m by the first record below them.
func signalOf(m *message, data []byte) signal {
	for len(data) > 0 {
		w := readField(data)
		if w.size < 0 {
			return signalTraces
		}
		found := signalNone
		switch f := m.numbered(w.number); {
		case f != nil && w.typ != protowire.BytesType:
			found = signalTraces
		case f == spansField:
			found = signalOfRecord(w.value)
		case f == resourcesField, f == scopesField, f == legacyScopesField:
			found = signalOf(f.message, w.value)
		}
		if found != signalNone {
			return found
		}
		data = data[w.size:]
	}
	return signalNone
}

// logRecordTypes holds the wire types of a LogRecord, by field number.
var logRecordTypes = [...]protowire.Type{
	1: protowire.Fixed64Type, 2: protowire.VarintType, 3: protowire.BytesType, 4: protowire.BytesType,
	5: protowire.BytesType, 6: protowire.BytesType, 7: protowire.VarintType, 8: protowire.Fixed32Type,
	9: protowire.BytesType, 10: protowire.BytesType, 11: protowire.Fixed64Type, 12: protowire.BytesType,
}

// signalOfRecord calls a record a log or a metric only if every field fits, so
// that a damaged span is not passed over.
func signalOfRecord(data []byte) signal {
	if len(data) == 0 {
		return signalNone
	}
	isLog, isMetric, named := true, true, false
	for len(data) > 0 {
		w := readField(data)
		if w.size < 0 {
			return signalTraces
		}
		if int(w.number) < len(logRecordTypes) {
			isLog = isLog && w.typ == logRecordTypes[w.number]
			isMetric = isMetric && w.typ == protowire.BytesType
		}
		switch w.number {
		case 1: // a metric's name, a span's trace id
			named = len(w.value) > 0 && (len(w.value) != 16 || !bytes.ContainsFunc(w.value, isNotPrintableASCII))
		case 5: // a log's body, a metric's gauge, a span's name
			isMessage := len(w.value) == 0 || isWholeMessage(w.value)
			isLog, isMetric = isLog && isMessage, isMetric && isMessage
		}
		if !isLog && !isMetric {
			return signalTraces
		}
		data = data[w.size:]
	}
	switch {
	case isMetric && named:
		return signalMetrics
	case isLog:
		return signalLogs
	}
	return signalTraces
}

func isNotPrintableASCII(r rune) bool { return r < ' ' || r > '~' }

func isWholeMessage(data []byte) bool {
	for len(data) > 0 {
		w := readField(data)
		if w.size < 0 {
			return false
		}
		data = data[w.size:]
	}
	return true
}
