package proxy

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/counterfoil-dev/counterfoil/internal/guard/proxy/redact"
	"github.com/counterfoil-dev/counterfoil/internal/guard/proxy/wire"
)

const (
	// listFresh is how long a list is believed, since a stateless server cannot say that it changed.
	listFresh   = time.Minute
	listTimeout = 30 * time.Second
	maxPages    = 1000
)

// A toolbox is what the server says of its tools. Clients get its lists as they are.
type toolbox struct {
	// listing is held while the proxy reads the list for itself.
	listing sync.Mutex

	mu    sync.Mutex
	tools map[string]*tool
	// readers are known only from a whole list, as of listed.
	readers map[string]bool
	listed  time.Time
	changes int
}

type tool struct {
	input jsontext.Value
	fits  redact.Check
}

// learn takes the schemas on one page of the list.
func (t *toolbox) learn(page wire.Object) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.tools == nil {
		t.tools = map[string]*tool{}
	}
	for _, listed := range page.List("tools") {
		definition := wire.ObjectOf(listed)
		t.tools[definition.Text("name")] = &tool{definition["inputSchema"], redact.SchemaCheck(definition["outputSchema"])}
	}
}

func (t *toolbox) forget() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.readers, t.listed = nil, time.Time{}
	t.changes++
}

// complete reads every page of the list, unless that was done lately. If it cannot,
// no tool counts as one that only reads.
func (t *toolbox) complete(ctx context.Context, s *session, version string) {
	t.listing.Lock()
	defer t.listing.Unlock()
	t.mu.Lock()
	fresh := time.Since(t.listed) < listFresh
	changes := t.changes
	t.mu.Unlock()
	if fresh {
		return
	}
	readers, err := t.list(ctx, s, version)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.readers = nil
	if err != nil {
		s.log.Warn("cannot list the server's tools", "error", err)
	} else if changes == t.changes {
		t.readers = readers
		t.listed = time.Now()
	}
}

func (t *toolbox) list(ctx context.Context, s *session, version string) (readers map[string]bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	readers, params := map[string]bool{}, map[string]any{}
	for range maxPages {
		response, err := s.ask(ctx, ownRequest(wire.ListTools, version, params))
		if err != nil {
			return nil, err
		} else if response.Error != nil {
			return nil, errors.New("the MCP server refused to list its tools")
		}
		page := wire.ObjectOf(response.Result)
		t.learn(page)
		for _, listed := range page.List("tools") {
			definition := wire.ObjectOf(listed)
			reads, repeated := readers[definition.Text("name")]
			readers[definition.Text("name")] = definition.Object("annotations").True("readOnlyHint") && (reads || !repeated)
		}
		// An empty string is a cursor like any other.
		if page["nextCursor"].Kind() != '"' {
			return readers, nil
		}
		params["cursor"] = page["nextCursor"]
	}
	return nil, errors.New("the MCP server's list of tools does not end")
}

func (t *toolbox) readOnly(name string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.readers[name]
}

func (t *toolbox) find(name string) *tool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.tools[name]
}

func (t *toolbox) inputSchema(name string) jsontext.Value {
	if found := t.find(name); found != nil {
		return found.input
	}
	return nil
}

// fits reports whether content passes a tool's output schema, or none is known.
func (t *toolbox) fits(name string, structured []byte) bool {
	found := t.find(name)
	return found == nil || found.fits(structured)
}
