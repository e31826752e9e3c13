package tracefile

// An entry is a ResourceSpans that is being cut into spans. Its resource, scope
// and schema URLs may follow the spans, so these are held until it ends. Past
// MaxRequest they are released, and a header that comes later is an error.
type entry struct {
	f               *framer
	resource, scope *header
	hasScopes       bool // other than legacy ones

	held     []part
	heldSize int

	resourceSealed, scopeSealed bool
	// released holds the traces of the spans that were let go early.
	released traceSet
}

const (
	maxHeldSpans = 1 << 19

	causeLateHeader = "a resource, scope or schema URL comes after more spans than fit " + limitName +
		"; write it before them, or in smaller batches"
)

func (f *framer) newEntry() *entry { return &entry{f: f, resource: new(header)} }

func (e *entry) openScope(list *field) {
	e.scope, e.scopeSealed = &header{resource: e.resource, legacy: list == legacyScopesField}, false
	e.hasScopes = e.hasScopes || !e.scope.legacy
}

func (e *entry) closeScope() {
	if e.resourceSealed {
		e.release()
	}
}

// addHeader adds a piece to the resource or, if m is scopeSpans, to the scope.
func (e *entry) addHeader(m *message, p piece) *failure {
	h, sealed := e.resource, e.resourceSealed
	if m == scopeSpans {
		h, sealed = e.scope, e.scopeSealed
	}
	if sealed {
		return &failure{at: p.at, cause: causeLateHeader, firm: true}
	}
	size := max(len(p.data), partOverhead)
	h.pieces = append(h.pieces, p)
	h.size = h.size + size
	e.heldSize += len(p.data)
	if h.size > MaxRequest {
		return &failure{at: p.at, cause: causeTooLarge, firm: true}
	}
	return nil
}

func (e *entry) addSpan(p piece) {
	e.f.spans++
	e.held = append(e.held, part{piece: p, scope: e.scope})
	e.heldSize += len(p.data)
	if e.scopeSealed || e.heldSize > MaxRequest || len(e.held) > maxHeldSpans {
		e.resourceSealed, e.scopeSealed = true, true
		e.release()
	}
}

func (e *entry) release() {
	if e.resourceSealed && e.released == nil {
		e.released = traceSet{}
	}
	for i, p := range e.held {
		if e.resourceSealed {
			e.released.search(p.data, p.isJSON())
		}
		if !p.scope.legacy || !e.hasScopes {
			e.f.add(p)
		}
		e.held[i] = part{}
	}
	e.held, e.heldSize = e.held[:0], 0
}

// abandon lets go of the whole spans of an entry that broke off, and returns
// their traces: any of them may have had more spans in the rest of the batch.
func (e *entry) abandon() traceSet {
	e.resourceSealed = true
	e.release()
	return e.released
}
