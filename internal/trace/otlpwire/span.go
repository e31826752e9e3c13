package otlpwire

import "slices"

// Span kinds and status codes, as far as anyone asks for them.
const (
	KindServer   = 2
	KindClient   = 3
	KindConsumer = 5

	StatusOK    = 1
	StatusError = 2
)

// A Span holds the fields of a span that bear on a receipt.
type Span struct {
	TraceID          [16]byte
	SpanID, ParentID [8]byte
	Name, TraceState string
	Kind, Status     int32
	Flags            uint32
	Start, End       uint64
	Attributes       Attributes
	Events           []Event
	// Links are the targets of its links: a trace id and then a span id.
	Links [][24]byte
	// Dropped is set if the sender left out attributes, events or links.
	Dropped bool
}

// An Event is a span event.
type Event struct {
	Name       string
	Attributes Attributes
}

// A Scope is what a group of spans has in common.
type Scope struct {
	Resource                    Attributes
	Name                        string
	ResourceSchema, ScopeSchema string
}

// A Visitor is told of each scope and then of its spans. What it is given is
// overwritten after the call. A span that is malformed is given as nil.
type Visitor interface {
	VisitScope(*Scope)
	VisitSpan(*Span)
	// VisitLog is told of each record in [LogField] that is well formed.
	VisitLog(*Log)
}

// A Reader reuses its memory from one span and one request to the next.
type Reader struct {
	scope           Scope
	span            Span
	eventAttributes Attributes
}

// Read walks an ExportTraceServiceRequest, and reports whether everything
// around its spans was well formed.
func (r *Reader) Read(request string, v Visitor) bool {
	f := fields{rest: request}
	for f.next() {
		switch f.tag {
		case 1<<3 | delimited:
			f.require(r.readResourceSpans(f.data, v))
		case LogField<<3 | delimited:
			if log, ok := readLog(f.data); ok {
				v.VisitLog(&log)
			}
		}
	}
	// Let go of the request.
	for _, used := range []Attributes{r.scope.Resource, r.span.Attributes, r.eventAttributes} {
		clear(used[:cap(used)])
	}
	clear(r.span.Events[:cap(r.span.Events)])
	r.scope, r.span = Scope{Resource: r.scope.Resource}, Span{Attributes: r.span.Attributes, Events: r.span.Events}
	return !f.malformed
}

// Fields come in any order, so lists of spans are read in a second pass.
func (r *Reader) readResourceSpans(data string, v Visitor) bool {
	const current, deprecated = 2<<3 | delimited, 1000<<3 | delimited
	list := deprecated
	r.scope = Scope{Resource: r.scope.Resource[:0]}
	f := fields{rest: data}
	for f.next() {
		switch f.tag {
		case 1<<3 | delimited:
			resource := fields{rest: f.data}
			for resource.next() {
				if resource.tag == 1<<3|delimited {
					resource.appendAttribute(&r.scope.Resource)
				}
			}
			f.require(!resource.malformed)
		case current:
			list = current
		case 3<<3 | delimited:
			r.scope.ResourceSchema = f.data
		}
	}
	for f.rest = data; f.next(); {
		if f.tag == list {
			f.require(r.readScopeSpans(f.data, v))
		}
	}
	return !f.malformed
}

func (r *Reader) readScopeSpans(data string, v Visitor) bool {
	r.scope.Name, r.scope.ScopeSchema = "", ""
	f := fields{rest: data}
	for f.next() {
		switch f.tag {
		case 1<<3 | delimited:
			scope := fields{rest: f.data}
			for scope.next() {
				if scope.tag == 1<<3|delimited {
					r.scope.Name = scope.data
				}
			}
			f.require(!scope.malformed)
		case 3<<3 | delimited:
			r.scope.ScopeSchema = f.data
		}
	}
	v.VisitScope(&r.scope)
	for f.rest = data; f.next(); {
		switch {
		case f.tag != 2<<3|delimited:
		case r.readSpan(f.data):
			v.VisitSpan(&r.span)
		default:
			v.VisitSpan(nil)
		}
	}
	return !f.malformed
}

func (r *Reader) readSpan(data string) bool {
	s := &r.span
	*s, r.eventAttributes = Span{Attributes: s.Attributes[:0], Events: s.Events[:0], Links: s.Links[:0]}, r.eventAttributes[:0]
	f := fields{rest: data}
	for f.next() {
		switch f.tag {
		case 1<<3 | delimited:
			f.id(s.TraceID[:])
		case 2<<3 | delimited:
			f.id(s.SpanID[:])
		case 3<<3 | delimited:
			s.TraceState = f.data
		case 4<<3 | delimited:
			f.id(s.ParentID[:])
		case 5<<3 | delimited:
			s.Name = f.data
		case 6<<3 | varint:
			s.Kind = int32(f.number)
		case 7<<3 | fixed64:
			s.Start = f.number
		case 8<<3 | fixed64:
			s.End = f.number
		case 9<<3 | delimited:
			f.appendAttribute(&s.Attributes)
		case 10<<3 | varint, 12<<3 | varint, 14<<3 | varint:
			s.Dropped = s.Dropped || uint32(f.number) > 0
		case 11<<3 | delimited:
			f.require(r.readEvent(f.data))
		case 13<<3 | delimited:
			f.require(r.readLink(f.data))
		case 15<<3 | delimited:
			status := fields{rest: f.data}
			for status.next() {
				if status.tag == 3<<3|varint {
					s.Status = int32(status.number)
				}
			}
			f.require(!status.malformed)
		case 16<<3 | fixed32:
			s.Flags = uint32(f.number)
		}
	}
	return !f.malformed
}

func (r *Reader) readLink(data string) bool {
	var target [24]byte
	f := fields{rest: data}
	for f.next() {
		switch f.tag {
		case 1<<3 | delimited:
			f.id(target[:16])
		case 2<<3 | delimited:
			f.id(target[16:])
		}
	}
	if [16]byte(target[:16]) != [16]byte{} {
		r.span.Links = append(r.span.Links, target)
	}
	return !f.malformed
}

func (r *Reader) readEvent(data string) bool {
	name, from := "", len(r.eventAttributes)
	f := fields{rest: data}
	for f.next() {
		switch f.tag {
		case 2<<3 | delimited:
			name = f.data
		case 3<<3 | delimited:
			f.appendAttribute(&r.eventAttributes)
		}
	}
	r.span.Events = append(r.span.Events, Event{name, slices.Clip(r.eventAttributes[from:])})
	return !f.malformed
}

func (f *fields) id(id []byte) {
	f.require(f.data == "" || len(f.data) == len(id))
	clear(id)
	copy(id, f.data)
}

func (f *fields) appendAttribute(list *Attributes) {
	if key, text, ok := StringAttribute(f.data); ok {
		*list = append(*list, Attribute{key, Value{Type: String, data: text}})
		return
	}
	attribute, ok := readAttribute(f.data)
	f.require(ok && wellFormed(attribute.Value, 0))
	*list = append(*list, attribute)
}
