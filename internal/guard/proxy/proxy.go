// Package proxy stands between agents and an MCP server. It has the gate judge
// each tool call, scrubs replies, holds what needs approval, and relays the rest
// untouched.
package proxy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/counterfoil-dev/counterfoil/internal/engine/gate"
	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/guard/proxy/wire"
)

// A Proxy guards one server. It serves once.
type Proxy struct {
	Gate   *gate.Gate
	Plans  *plan.Service
	Holds  *Holds
	Outbox *Outbox
	Server wire.Address
	// Settings are valid.
	Settings Settings
	Log      *slog.Logger

	tools toolbox
	// tasks are the guards of the calls that began them, by the task's id.
	tasks *lru.Cache[string, guard]
}

// flushTimeout bounds what is still written to DataHub at exit. The rest waits in the ledger.
const flushTimeout = 3 * time.Second

// start begins the background work, and returns a function that stops it.
func (p *Proxy) start(ctx context.Context) (stop func()) {
	p.tasks, _ = lru.New[string, guard](maxPending) // The size is positive.
	if p.Gate.Shadow {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	var workers sync.WaitGroup
	workers.Go(func() { p.watch(ctx) })
	workers.Go(func() { p.Outbox.Run(ctx, p.Log) })
	return func() {
		cancel()
		workers.Wait()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
		defer cancel()
		if err := p.Outbox.Flush(ctx); err != nil {
			p.Log.Warn("tags and agents are still pending for DataHub; the next proxy, or serve, writes them", "error", err)
		}
	}
}

// lastReplies is how long calls in flight have to end once their client has stopped sending.
const lastReplies = 30 * time.Second

// ServeStdio serves one client until its input or ctx ends. It writes nothing but
// messages to out.
func (p *Proxy) ServeStdio(ctx context.Context, in io.Reader, out io.Writer) error {
	defer p.start(ctx)()
	writer, broken := wire.NewWriter(out), make(chan error, 2)
	var once sync.Once
	send := func(m *wire.Message) {
		if err := writer.Write(m); err != nil {
			once.Do(func() { broken <- fmt.Errorf("cannot write to the client: %w", err) })
		}
	}
	s, err := p.open("", send)
	if err != nil {
		return err
	}
	defer s.close()
	go func() { broken <- s.read(wire.NewReader(in, wire.MaxFrame), send) }()
	select {
	case <-ctx.Done():
		return nil
	case <-s.ended.Done():
		return context.Cause(s.ended)
	case err = <-broken:
	}
	if err != nil {
		return err
	}
	// Servers drop the calls in flight when their input ends.
	limited, cancel := context.WithTimeout(ctx, lastReplies)
	defer cancel()
	return s.settle(limited)
}

func (s *session) read(frames *wire.Reader, send sink) error {
	for {
		frame, err := frames.Frame()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, wire.ErrTooLarge):
			send(wire.Failure(nil, wire.InvalidRequest, err.Error()))
			continue
		case err != nil:
			return fmt.Errorf("cannot read from the client: %w", err)
		}
		m, fault := wire.Parse(frame)
		if fault == nil {
			fault = s.handle(m, send)
		}
		if fault == nil {
			continue
		}
		s.log.Warn("refused a message", "cause", fault.Reason)
		if !fault.Quiet {
			send(s.refusalOf(fault))
		}
	}
}
