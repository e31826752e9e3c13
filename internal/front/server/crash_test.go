//go:build integration && nightly && linux

package server_test

import (
	"bytes"
	"crypto/sha256"
	"database/sql"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/tracetest"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/trust"
	"github.com/counterfoil-dev/counterfoil/verify"
)

// A trial keeps replicas under load while a test does them harm. Its clients send
// each request until it is acknowledged and never after, and a run's root last.
// So a span that is lost, or a run sealed twice, shows as a difference from compile.
type trial struct {
	t        *testing.T
	home     *clitest.Home
	db       *sql.DB
	replicas []atomic.Pointer[servetest.Server]

	clients     sync.WaitGroup
	enough      atomic.Bool
	repeated    atomic.Int64
	mu          sync.Mutex
	sent        [][]byte
	checkpoints [][]byte
}

func startTrial(t *testing.T, home *clitest.Home, replicas int) *trial {
	tr := &trial{t: t, home: home, db: home.SQL(t), replicas: make([]atomic.Pointer[servetest.Server], replicas)}
	for i := range tr.replicas {
		tr.replicas[i].Store(servetest.StartIn(t, home, "--quiet-period", "20ms"))
	}
	for range 6 {
		tr.clients.Go(tr.keepSending)
	}
	t.Cleanup(tr.clients.Wait)
	return tr
}

func (tr *trial) keepSending() {
	client := &http.Client{Transport: new(http.Transport), Timeout: 30 * time.Second}
	defer client.CloseIdleConnections()
	for !tr.enough.Load() && tr.t.Context().Err() == nil {
		root, rest := rootAndRest()
		first := rand.N(len(tr.replicas))
		parts := [][]byte{tracetest.Proto(tracetest.Merge(rest[:1]...)), tracetest.Proto(tracetest.Merge(rest[1:]...)), tracetest.Proto(root)}
		for i, part := range parts {
			for replica := &tr.replicas[(first+i)%len(tr.replicas)]; tr.t.Context().Err() == nil; time.Sleep(10 * time.Millisecond) {
				r, err := post(client, replica.Load().OTLPHTTP, bytes.NewReader(part))
				if err == nil && r.Status == http.StatusOK {
					break
				}
				tr.repeated.Add(1)
				if err == nil && r.Status != http.StatusServiceUnavailable {
					tr.t.Errorf("an exporter would drop spans after %d %q", r.Status, r.Body)
					return
				}
			}
		}
		tr.mu.Lock()
		tr.sent = append(tr.sent, parts...)
		tr.mu.Unlock()
		time.Sleep(10 * time.Millisecond)
	}
}

// witness keeps the log's head, which the final log must extend.
func (tr *trial) witness() {
	var checkpoint []byte
	if tr.db.QueryRow(`SELECT checkpoint FROM log_head`).Scan(&checkpoint) == nil && len(checkpoint) > 0 {
		tr.checkpoints = append(tr.checkpoints, checkpoint)
	}
}

func (tr *trial) waitForProgress() {
	s := tr.replicas[0].Load()
	s.Receipts(tr.t, len(s.Receipts(tr.t, 0))+20)
}

func (tr *trial) judge() {
	t, s := tr.t, tr.replicas[0].Load()
	tr.enough.Store(true)
	tr.clients.Wait()
	s.Settle(t)
	receipts := s.Receipts(t, 0)
	t.Logf("%d runs, %d requests repeated", len(tr.sent)/3, tr.repeated.Load())
	if len(receipts) != len(tr.sent)/3 || tr.repeated.Load() == 0 {
		t.Errorf("there are %d receipts, or no request met a failure", len(receipts))
	}
	var want []string
	for bodies := range slices.Chunk(tr.sent, 3000) {
		want = append(want, compiled(t, tr.home, bodies...)...)
	}
	sameIDs(t, receipts, slices.Sorted(slices.Values(want)))

	var first, last int
	check(t, tr.db.QueryRow(`SELECT min(seq), max(seq) FROM receipts`).Scan(&first, &last))
	if first != 0 || last != len(receipts)-1 {
		t.Errorf("%d receipts have the positions %d to %d", len(receipts), first, last)
	}
	tr.witness()
	policy := must(trust.ParsePolicy(must(os.ReadFile(filepath.Join(tr.home.Dir, "trust.json")))))
	var head receipt.Checkpoint
	rootAt := treeOf(receipts)
	for _, signed := range tr.checkpoints {
		head = must(verify.Checkpoint(signed, policy))
		if head.Size > int64(len(receipts)) || rootAt(head.Size) != head.Root {
			t.Errorf("the log does not extend its checkpoint at %d", head.Size)
		}
	}
	if head.Size != int64(len(receipts)) {
		t.Errorf("the last checkpoint covers %d of %d receipts", head.Size, len(receipts))
	}
}

// treeOf computes the log's roots with another library than the ledger's.
func treeOf(receipts []*receipt.Receipt) func(size int64) [sha256.Size]byte {
	var stored []tlog.Hash
	reader := tlog.HashReaderFunc(func(indexes []int64) (hashes []tlog.Hash, _ error) {
		for _, i := range indexes {
			hashes = append(hashes, stored[i])
		}
		return hashes, nil
	})
	for i, r := range receipts {
		stored = append(stored, must(tlog.StoredHashesForRecordHash(int64(i), receipt.LeafHash(r.ID()), reader))...)
	}
	return func(size int64) [sha256.Size]byte { return must(tlog.TreeHash(size, reader)) }
}

func TestFiftyKillsLoseNothing(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		replicas := 1
		if database != "" {
			replicas = 2
		}
		tr := startTrial(t, clitest.New(t, database), replicas)
		for range 50 {
			time.Sleep(rand.N(250 * time.Millisecond))
			tr.witness()
			victim := &tr.replicas[rand.N(replicas)]
			victim.Store(victim.Load().Restart(t))
		}
		tr.judge()
	})
}

func TestDatabaseRestartsLoseNothing(t *testing.T) {
	t.Parallel()
	db := newCluster(t)
	tr := startTrial(t, clitest.New(t, db.url), 2)
	for _, mode := range []string{"immediate", "fast", "immediate"} {
		tr.waitForProgress()
		tr.witness()
		db.stop(mode)
		s := tr.replicas[0].Load()
		wantRefusal(t, s.Post(t, newBody()), 503, "ledger is unavailable")
		wantAnswer(t, s.Get(t, "/readyz"), 503, "ledger cannot be reached")
		wantAnswer(t, s.Get(t, "/healthz"), 200, "ok")
		db.start()
	}
	tr.waitForProgress()
	tr.judge()
}
