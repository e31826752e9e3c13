package ingest

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/base/ordered"
	"github.com/counterfoil-dev/counterfoil/internal/base/spill"
	"github.com/counterfoil-dev/counterfoil/internal/engine/compiler"
	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/label"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/internal/trace/tracefile"
)

// Files compiles trace files. A run can be spread over all of them, so nothing is
// sealed until the last has been read. It must be closed.
type Files struct {
	// Counts so far. Rejected spans lack an id, and Idle traces have no AI attribute.
	Spans, Rejected, Traces, Idle int
	// Skipped counts, by reason, the traces that have AI attributes and give no receipt.
	Skipped []Tally

	sealer   *Sealer
	facts    *spill.Sorter
	reducing *ordered.Queue[piece, piece]
}

// A piece is a chunk of a file, on its way to being facts.
type piece struct {
	file            string
	chunk           tracefile.Chunk
	err             error
	arrivals        []arrival
	spans, rejected int
}

// factMemory is how many bytes of facts are held before they go to disk.
const factMemory = 16 << 20

// NewFiles returns a compilation that tells problem of each file, or part of
// one, that it cannot use. The errors are those of package tracefile.
func (s *Sealer) NewFiles(problem func(file string, err error)) *Files {
	f := &Files{sealer: s, facts: spill.New(factMemory)}
	f.reducing = ordered.New(f.reduce, func(p piece) error {
		if p.err != nil {
			problem(p.file, p.err)
		}
		f.Spans, f.Rejected = f.Spans+p.spans, f.Rejected+p.rejected
		for _, arrival := range p.arrivals {
			if err := f.facts.Add(arrival.Trace, spilled(arrival)); err != nil {
				return err
			}
		}
		return nil
	})
	return f
}

// spilled puts an arrival's mark of AI attributes and its length before its facts.
func spilled(a arrival) []byte {
	record := append(make([]byte, 0, spilledHead+len(a.Facts)), byte(db.Flag(a.AI)))
	return append(binary.BigEndian.AppendUint32(record, uint32(len(a.Facts))), a.Facts...)
}

const spilledHead = 1 + 4

func unspilled(trace ledger.TraceID, records []byte, strict bool) *task {
	t := &task{trace: trace, strict: strict, received: time.Now()}
	for len(records) > 0 {
		end := spilledHead + int(binary.BigEndian.Uint32(records[1:]))
		t.ai = t.ai || records[0] == 1
		t.facts = append(t.facts, records[spilledHead:end])
		records = records[end:]
	}
	return t
}

// Close removes temporary files.
func (f *Files) Close() { f.facts.Close() }

// Read takes in one file. Its error is one that ends the whole compilation.
func (f *Files) Read(ctx context.Context, name string, r io.Reader) error {
	reader := tracefile.NewReader(r)
	defer reader.Close()
	for ctx.Err() == nil {
		chunk, err := reader.Next()
		if err == io.EOF { //nolint:errorlint // Next returns it bare, as readers do.
			return nil
		}
		if err := f.reducing.Add(piece{file: name, chunk: chunk, err: err}, chunk.Size()); err != nil {
			return err
		}
		if damage := (*tracefile.Error)(nil); err != nil && !errors.As(err, &damage) {
			return nil
		}
	}
	return ctx.Err()
}

func (f *Files) reduce(p piece) piece {
	if p.err == nil {
		request, damage := p.chunk.Request()
		facts, rejected, err := f.sealer.Compiler.ReduceProto(request)
		p.chunk = tracefile.Chunk{}
		p.err = cmp.Or(damage, err)
		p.arrivals, p.spans = arrivalsOf(facts)
		p.rejected = rejected
		compiler.ReleaseFacts(facts)
	}
	if damage := (*tracefile.Error)(nil); errors.As(p.err, &damage) {
		p.arrivals = append(p.arrivals, unreadable(damage.Traces)...)
	}
	return p
}

// A round is the traces that are sealed and committed together.
type round struct {
	tasks   []*task
	history *ledger.History
	err     error
}

const roundTraces, roundBytes = 512, 4 << 20

// Seal makes the receipts, in order of trace id, and hands each outcome to emit
// once it is in the ledger. In strict mode a run with a gap is refused.
func (f *Files) Seal(ctx context.Context, strict bool, emit func(Outcome) error) error {
	if err := f.reducing.Flush(); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	// One round is sealed while the one before it is committed and written.
	rounds := make(chan *round)
	go func() {
		defer close(rounds)
		f.eachRound(ctx, strict, rounds)
	}()
	defer func() {
		cancel()
		for range rounds { //nolint:revive // Waits for the sealing goroutine.
		}
	}()
	for r := range rounds {
		if err := errors.Join(r.err, ctx.Err()); err != nil {
			return err
		}
		if err := f.commit(ctx, r); err != nil {
			return err
		}
		if err := f.noteSkipped(ctx, r); err != nil {
			return err
		}
		if err := f.report(ctx, r, emit); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (f *Files) eachRound(ctx context.Context, strict bool, rounds chan<- *round) {
	next, size := new(round), 0
	send := func() error {
		next.err = f.sealer.sealRound(ctx, next)
		rounds <- next
		next, size = new(round), 0
		return ctx.Err()
	}
	err := f.facts.Each(func(trace spill.Key, facts []byte) error {
		next.tasks = append(next.tasks, unspilled(trace, facts, strict))
		size += len(facts)
		if size < roundBytes && len(next.tasks) < roundTraces {
			return nil
		}
		return send()
	})
	if err != nil {
		rounds <- &round{err: err}
		return
	}
	_ = send() // Seal watches the context too.
}

func (r *round) traces() []ledger.TraceID {
	ids := make([]ledger.TraceID, len(r.tasks))
	for i, t := range r.tasks {
		ids[i] = t.trace
	}
	return ids
}

func (s *Sealer) sealRound(ctx context.Context, r *round) error {
	keys, err := s.Keyring.Keys()
	if err != nil {
		return err
	}
	if s.Ledger != nil {
		if r.history, err = ledger.ReadHistory(s.Ledger.Read(ctx), r.traces()); err != nil {
			return err
		}
		for _, t := range r.tasks {
			t.sealed, t.outcomes = r.history.Runs[t.trace], nil
		}
	}
	return s.sealAll(ctx, keys, r.tasks)
}

// commit records a round, and seals again what another process got to first.
func (f *Files) commit(ctx context.Context, r *round) error {
	for f.sealer.Ledger != nil {
		entries := map[ledger.TraceID][]*ledger.Entry{}
		for _, t := range r.tasks {
			if made := t.entries(nil); made != nil {
				entries[t.trace] = made
			}
		}
		keys, err := f.sealer.Keyring.Keys()
		if err != nil || len(entries) == 0 {
			return err
		}
		var overtaken map[ledger.TraceID]bool
		err = f.sealer.Ledger.Update(ctx, keys, func(tx *ledger.Tx) error {
			if overtaken, err = tx.AppendRuns(r.history, entries, r.traces()); err != nil {
				return err
			}
			var labels []label.Sealed
			for _, t := range r.tasks {
				if !overtaken[t.trace] {
					labels = append(labels, t.labels()...)
				}
			}
			return label.Store(tx.Session, labels)
		})
		if err != nil || len(overtaken) == 0 {
			return err
		}
		again := new(round)
		for _, t := range r.tasks {
			if overtaken[t.trace] {
				again.tasks = append(again.tasks, t)
			}
		}
		if err := f.sealer.sealRound(ctx, again); err != nil {
			return err
		}
		r = again
	}
	return nil
}

// noteSkipped counts a round's skipped traces, and records them for status and doctor.
func (f *Files) noteSkipped(ctx context.Context, r *round) error {
	var rows []any
	for _, t := range r.tasks {
		if t.skipped == "" {
			continue
		}
		i := slices.IndexFunc(f.Skipped, func(tally Tally) bool { return tally.Reason == t.skipped })
		if i < 0 {
			i = len(f.Skipped)
			f.Skipped = append(f.Skipped, Tally{Notice: Notice{Trace: t.trace, Status: Skipped, Reason: t.skipped, At: t.received}})
		}
		f.Skipped[i].Traces++
		rows = traceState{status: Skipped, reason: t.skipped}.appendRow(rows, t.trace[:], t.received)
	}
	if rows == nil || f.sealer.Ledger == nil {
		return nil
	}
	return f.sealer.Ledger.Write(ctx, func(tx db.Session) error { return tx.Insert(insertState+`DO NOTHING`, rows) })
}

func (f *Files) report(ctx context.Context, r *round, emit func(Outcome) error) (err error) {
	var known []string
	for _, t := range r.tasks {
		for _, outcome := range t.outcomes {
			if outcome.Known != "" {
				known = append(known, outcome.Known)
			}
		}
	}
	var stored map[string]*ledger.Record
	if known != nil {
		if stored, err = f.sealer.Ledger.Get(ctx, known...); err != nil {
			return err
		}
	}
	for _, t := range r.tasks {
		f.Traces++
		if len(t.outcomes) == 0 && t.skipped == "" {
			f.Idle++
		}
		for _, outcome := range t.outcomes {
			if record := stored[outcome.Known]; record != nil {
				if outcome.Receipt, err = record.Parse(); err != nil {
					return err
				}
				if err := outcome.checkGaps(outcome.Receipt.Header().Gaps, t.strict); err != nil {
					outcome.Receipt = nil
					outcome.Refusal = err.Error()
				}
			}
			if err := emit(outcome); err != nil {
				return err
			}
		}
	}
	return nil
}
