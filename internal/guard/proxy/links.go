package proxy

import (
	"crypto/rand"
	"net/http"
	"sync"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/guard/proxy/wire"
)

const (
	// Each link is a process, or else a few connections.
	maxProcesses, maxConnections = 64, 1024
	// A link that has not been used for this long is closed.
	maxIdle = 30 * time.Minute
)

// A front is the proxy's side of streamable HTTP.
type front struct {
	*Proxy
	authenticate Authenticator
	stopping     <-chan struct{}

	mu      sync.Mutex
	links   map[string]*link
	closing sync.WaitGroup
}

// A link is a session that HTTP requests use. One that began with initialize is
// its client's, by its id. Any other is lent to one request of its token at a
// time, so that ids and progress tokens need no rewriting and cannot collide.
type link struct {
	*session
	id     string
	lent   bool
	asides chan *wire.Message

	// These are under the front's lock.
	users int
	used  time.Time
}

// take returns the link with an id, or else one that is new or free.
func (f *front) take(id, token string, initializes bool) (*link, *Denial) {
	f.mu.Lock()
	defer f.mu.Unlock()
	var found, oldest *link
	for _, l := range f.links {
		switch {
		case l.ended.Err() != nil:
			f.drop(l)
		case l.token == token && (id == "" && !initializes && l.lent && l.users == 0 || l.id == id && !l.lent):
			found = l
		case l.users == 0 && (oldest == nil || l.used.Before(oldest.used)) && (l.lent || l.token == token):
			oldest = l
		}
	}
	if found == nil && id != "" {
		return nil, &Denial{Status: http.StatusNotFound, Reason: "there is no such session; initialize again"}
	}
	if found == nil {
		if full := len(f.links) >= maxConnections || f.Server.URL == "" && len(f.links) >= maxProcesses; full && oldest == nil {
			return nil, &Denial{Status: http.StatusServiceUnavailable, Reason: "the proxy has too many sessions; try again shortly"}
		} else if full {
			f.drop(oldest)
		}
		found = &link{id: rand.Text(), lent: !initializes, asides: make(chan *wire.Message, 256)}
		var err error
		if found.session, err = f.open(token, found.setAside); err != nil {
			f.Log.Error("cannot open a session", "error", err)
			return nil, &Denial{Status: http.StatusBadGateway, Reason: "the MCP server cannot be started; the proxy's log says why"}
		}
		f.links[found.id] = found
	}
	found.users++
	return found, nil
}

// setAside keeps a message for the client's GET stream, which it may never open.
func (l *link) setAside(m *wire.Message) {
	select {
	case l.asides <- m:
	default:
	}
}

// give returns a link, and closes it unless it is to be kept.
func (f *front) give(l *link, keep bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	l.users--
	l.used = time.Now()
	if !keep {
		f.drop(l)
	}
}

func (f *front) drop(l *link) {
	if f.links[l.id] != nil {
		delete(f.links, l.id)
		f.closing.Go(l.close)
	}
}

func (l *link) expired() bool { return l.users == 0 && time.Since(l.used) > maxIdle }

func (f *front) dropIf(unwanted func(*link) bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, l := range f.links {
		if unwanted(l) {
			f.drop(l)
		}
	}
}
