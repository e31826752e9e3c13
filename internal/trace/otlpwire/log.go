package otlpwire

import "cmp"

// LogField is the field in which a request that package tracefile made has log
// records beside its spans. OTLP does not use the number.
const LogField = 2000

// A Log holds the fields of a log record that bear on a receipt.
type Log struct {
	TraceID [16]byte
	SpanID  [8]byte
	// Time is when the event happened, or else when it was observed.
	Time       uint64
	Event      string
	Attributes Attributes
	Body       Value
	// Dropped is set if the sender left out attributes.
	Dropped bool
}

func readLog(data string) (log Log, ok bool) {
	var observed uint64
	f := fields{rest: data}
	for f.next() {
		switch f.tag {
		case 1<<3 | fixed64:
			log.Time = f.number
		case 5<<3 | delimited:
			log.Body, ok = readValue(f.data)
			f.require(ok && wellFormed(log.Body, 0))
		case 6<<3 | delimited:
			f.appendAttribute(&log.Attributes)
		case 7<<3 | varint:
			log.Dropped = uint32(f.number) > 0
		case 9<<3 | delimited:
			f.id(log.TraceID[:])
		case 10<<3 | delimited:
			f.id(log.SpanID[:])
		case 11<<3 | fixed64:
			observed = f.number
		case 12<<3 | delimited:
			log.Event = f.data
		}
	}
	log.Time = cmp.Or(log.Time, observed)
	return log, !f.malformed
}
