package loadgen

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/counterfoil-dev/counterfoil/internal/app/config"
	"github.com/counterfoil-dev/counterfoil/internal/app/pipeline"
)

// Options say what to measure.
type Options struct {
	// Binary is the counterfoil command, and ServeArgs more flags for serve.
	Binary    string
	ServeArgs []string
	// Home is created if need be. Database is a PostgreSQL URL, or empty.
	Home, Database string
	Shape          *Shape
	// Stored is how many receipts the ledger must hold before the clock starts.
	Stored int64
	// Runs are sent by Clients, with Batch copies of the shape in each request.
	Runs, Clients, Batch int
	// Log gets what the server says once it is ready.
	Log io.Writer
}

// A Result covers the time from the first request until the last receipt is stored.
type Result struct {
	Runs, StoredBefore int64
	Elapsed, ServerCPU time.Duration
	// LockHeld is for how long the server held the lock on the log.
	LockHeld   time.Duration
	PeakMemory int64
	// PushedBack counts the requests that were to be sent again.
	PushedBack int64
}

func (r Result) String() string {
	return fmt.Sprintf("%d runs sealed and stored in %.1f s, on a ledger of %d receipts\n"+
		"%.0f runs/s, %d µs of server CPU a run, %d µs under the log's lock, peak memory %d MB, %d requests pushed back",
		r.Runs, r.Elapsed.Seconds(), r.StoredBefore,
		float64(r.Runs)/r.Elapsed.Seconds(), r.ServerCPU.Microseconds()/r.Runs, r.LockHeld.Microseconds()/r.Runs, r.PeakMemory/1e6, r.PushedBack)
}

// Run fails unless the ledger gains exactly one receipt for each run.
func Run(ctx context.Context, o Options) (r Result, err error) {
	if o.Runs < 1 || o.Clients < 1 || o.Batch < 1 {
		return r, errors.New("runs, clients and batch must each be at least 1")
	}
	config, err := config.Load(o.Home, "--database="+o.Database, "--datahub=none")
	if err != nil {
		return r, err
	}
	_, err = config.Create()
	if err != nil {
		return r, err
	}
	a := &pipeline.Pipeline{Config: config}
	defer a.Close()
	if r.StoredBefore, err = prefill(ctx, a, o.Shape, o.Stored); err != nil {
		return r, err
	}
	server, err := start(ctx, o)
	if err != nil {
		return r, err
	}
	defer server.stop()

	l := &load{Options: o, server: server, client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: o.Clients}}}
	defer l.client.CloseIdleConnections()
	copies := (o.Runs + o.Shape.runs - 1) / o.Shape.runs
	l.unsent.Store(int64(copies))
	r.Runs = int64(copies * o.Shape.runs)
	began := time.Now()
	group, groupCtx := errgroup.WithContext(ctx)
	for range o.Clients {
		group.Go(func() error { return l.send(groupCtx) })
	}
	group.Go(func() error { return l.waitUntilSealed(groupCtx, r.Runs) })
	if err := group.Wait(); err != nil {
		return r, err
	}
	r.Elapsed = time.Since(began)
	metrics, err := server.metrics(ctx)
	if err != nil {
		return r, err
	}
	r.LockHeld = time.Duration(metrics["counterfoil_log_lock_seconds"] * float64(time.Second))
	r.PeakMemory = server.peakMemory()
	r.PushedBack = l.pushedBack.Load()
	server.stop()
	r.ServerCPU = server.cmd.ProcessState.UserTime() + server.cmd.ProcessState.SystemTime()
	size, err := prefill(ctx, a, o.Shape, 0)
	if err == nil && size != r.StoredBefore+r.Runs {
		err = fmt.Errorf("the ledger gained %d receipts for %d runs", size-r.StoredBefore, r.Runs)
	}
	return r, err
}

type load struct {
	Options
	server             *process
	client             *http.Client
	unsent, pushedBack atomic.Int64
}

func (l *load) send(ctx context.Context) error {
	batch := int64(l.Batch)
	for {
		copies := min(batch, l.unsent.Add(-batch)+batch)
		if copies <= 0 {
			return nil
		}
		body := make([]byte, 0, int(copies)*len(l.Shape.encoded))
		for range copies {
			body = l.Shape.Append(body)
		}
		if err := l.post(ctx, body); err != nil {
			return err
		}
	}
}

// post waits and sends again when it is told to, as an exporter would.
func (l *load) post(ctx context.Context, body []byte) error {
	for {
		request, _ := http.NewRequestWithContext(ctx, http.MethodPost, l.server.otlp, bytes.NewReader(body))
		request.Header.Set("Content-Type", "application/x-protobuf")
		response, err := l.client.Do(request)
		if err != nil {
			return err
		}
		answer, err := io.ReadAll(response.Body)
		response.Body.Close()
		if response.StatusCode == http.StatusOK {
			return err
		}
		seconds, err := strconv.Atoi(response.Header.Get("Retry-After"))
		if err != nil {
			return fmt.Errorf("the server answered %s: %q", response.Status, answer)
		}
		l.pushedBack.Add(1)
		if err := sleep(ctx, time.Duration(seconds)*time.Second); err != nil {
			return err
		}
	}
}

func (l *load) waitUntilSealed(ctx context.Context, runs int64) error {
	for {
		metrics, err := l.server.metrics(ctx)
		switch {
		case err != nil:
			return err
		case metrics["counterfoil_runs_refused_total"] > 0:
			return errors.New("the server refused runs of this shape; its log says why")
		case metrics["counterfoil_receipts_sealed_total"] >= float64(runs):
			return nil
		}
		if err := sleep(ctx, 100*time.Millisecond); err != nil {
			return err
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
