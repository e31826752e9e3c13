package compiler

import (
	"sync"

	"github.com/counterfoil-dev/counterfoil/dbom"
)

// Details and items are large and short-lived. Without these pools, collecting them
// is a fifth of the cost of compiling.
var (
	details   = sync.Pool{New: func() any { return new(detail) }}
	documents = sync.Pool{New: func() any { return new(dbom.Document) }}
)

// maxPooledItems keeps one large run from pinning its memory.
const maxPooledItems = 256

func newDetail() *detail {
	d := details.Get().(*detail)
	d.context = noContext
	return d
}

// ReleaseFacts lets the memory of facts be used again. Neither they nor the runs that
// were made of them may be used afterwards. Calling it is optional.
func ReleaseFacts(facts []Fact) {
	for i := range facts {
		facts[i].release()
	}
}

func (f *Fact) release() {
	d := f.detail
	f.detail = nil
	if d == nil || d == noDetail {
		return
	}
	for i := range d.requests {
		d.requests[i].release()
	}
	queries, dependencies := emptied(d.queries), emptied(d.dependencies)
	*d = detail{}
	d.queries, d.dependencies = queries, dependencies
	details.Put(d)
}

// emptied keeps the room of a short list.
func emptied[T any](list []T) []T {
	if cap(list) > 4 {
		return nil
	}
	clear(list)
	return list[:0]
}

// ReleaseDocument is [ReleaseFacts] for a document that has been sealed.
func ReleaseDocument(doc *dbom.Document) {
	if cap(doc.Items) > maxPooledItems {
		return
	}
	clear(doc.Items)
	*doc = dbom.Document{Items: doc.Items[:0]}
	documents.Put(doc)
}
