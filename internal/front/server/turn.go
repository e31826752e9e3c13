package server

import (
	"errors"
	"runtime"
	"sync"
	"time"
)

const (
	// Smaller requests need no turn, and so never wait for a larger one.
	needsTurn       = 128 << 10
	needsTurnPacked = needsTurn / 8
	// A sender that is not done within turnLease goes on without its turn.
	turnLease   = 250 * time.Millisecond
	turnTimeout = 4 * time.Second
)

var errNoTurn = errors.New("too many requests are waiting")

// turns let a few sizable requests at a time be read and reduced, so that a burst
// waits in its senders' sockets and not in our memory.
type turns chan struct{}

func newTurns() turns { return make(turns, 2*runtime.GOMAXPROCS(0)) }

// A turn is one request's place, which must be ended.
type turn struct {
	turns   turns
	release func()
	lease   *time.Timer
}

// take waits for the turn, unless the request has had it.
func (t *turn) take() error {
	if t.release != nil {
		return nil
	}
	select {
	case t.turns <- struct{}{}:
	case <-time.After(turnTimeout):
		return errNoTurn
	}
	t.release = sync.OnceFunc(func() { <-t.turns })
	t.lease = time.AfterFunc(turnLease, t.release)
	return nil
}

// keep holds the turn until its end, now that the sender cannot delay that.
func (t *turn) keep() {
	if t.lease != nil {
		t.lease.Stop()
	}
}

func (t *turn) end() {
	t.keep()
	if t.release != nil {
		t.release()
	}
}
