// Package receipttest makes keys, documents and logs for tests.
package receipttest

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math/bits"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/trust"
)

// Origin names the test log.
const Origin = "example.org/test-log"

// The keys that [Policy] accepts.
var (
	Issuer = Key("issuer")
	LogKey = Key("log")
)

// Must panics on an error that only a broken test can cause.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Key derives a key from a name, as the published vectors do.
func Key(name string) ed25519.PrivateKey {
	seed := sha256.Sum256([]byte("dbom test " + name))
	return ed25519.NewKeyFromSeed(seed[:])
}

// Policy returns a new policy that accepts Issuer and LogKey.
func Policy() *trust.Policy {
	return &trust.Policy{
		Keys: []trust.Signer{{Key: Must(trust.KeyOf(Issuer)), Name: "test", Roles: []trust.Role{trust.RoleIssuer}, Status: trust.StatusActive}},
		Logs: []trust.Log{{Key: Must(receipt.LogKey(Origin, LogKey))}},
	}
}

// Run returns the nth run of an agent that calls a model, then a tool that reads
// a table, over and over, with every member that a real trace gives.
func Run(n, items int) *dbom.Document {
	started := time.Date(2026, 3, 1, 9, 0, 0, 123456789, time.UTC)
	doc := &dbom.Document{Header: dbom.Header{
		Kind: dbom.KindRun, TraceID: fmt.Sprintf("%032x", n+1), SpanID: "00f067aa0ba902b7", Agent: "renewals",
		Service: "billing", Status: dbom.StatusOK, Profile: 2, Started: started, Ended: started.Add(time.Minute),
		Gaps: []string{"opaque-tool"},
	}}
	for i := range items {
		sum := sha256.Sum256(binary.AppendVarint([]byte(doc.Header.TraceID), int64(i)))
		value := dbom.Commitment{Sum: sum, Encoding: dbom.EncodingText}
		item := dbom.Item{Salt: hex.EncodeToString(sum[:16]), SpanID: hex.EncodeToString(sum[16:24]), Status: dbom.StatusOK}
		if i%3 != 2 {
			item.Started = started.Add(time.Duration(i) * time.Second)
			item.Ended = started.Add(time.Duration(i+1) * time.Second)
			item.Parent, item.Input, item.Output = doc.Header.SpanID, value, value
		}
		switch i % 3 {
		case 0:
			item.Type, item.Name, item.ResponseModel, item.Provider = dbom.TypeModel, "gpt-4o", "gpt-4o-2024-08-06", "openai"
			item.InputTokens, item.OutputTokens = 1843, 212
		case 1:
			item.Type = dbom.TypeTool
			item.Name = "run_sql"
			item.Effect = "read"
			item.Schema = hex.EncodeToString(sum[:])
		case 2:
			item.Type, item.Table, item.URN = dbom.TypeDependency, "commerce.orders", "urn:li:dataset:(urn:li:dataPlatform:postgres,commerce.orders,PROD)"
			item.State, item.Via, item.Role, item.Columns, item.ColumnCoverage = "observed", "tool-sql", "input", []string{"customer_id", "net_total"}, "complete"
		}
		doc.Items = append(doc.Items, item)
	}
	return doc
}

// Sealed returns [Run], sealed by Issuer.
func Sealed(n, items int) *receipt.Receipt { return Must(receipt.Seal(Run(n, items), Issuer)) }

// A Log is hashed by package tlog, so that it checks our own tree code.
type Log struct {
	Receipts []*receipt.Receipt
	stored   []tlog.Hash
}

// NewLog returns a log of so many runs, with so many items each.
func NewLog(size, items int) *Log {
	l := new(Log)
	for n := range size {
		l.Append(Sealed(n, items))
	}
	return l
}

// Append gives a receipt the next position.
func (l *Log) Append(r *receipt.Receipt) {
	l.stored = append(l.stored, Must(tlog.StoredHashes(int64(len(l.Receipts)), []byte(r.ID()), l))...)
	l.Receipts = append(l.Receipts, r)
}

// ReadHashes implements [tlog.HashReader].
func (l *Log) ReadHashes(indexes []int64) (hashes []tlog.Hash, _ error) {
	for _, i := range indexes {
		hashes = append(hashes, l.stored[i])
	}
	return hashes, nil
}

// Hash is a [receipt.RangeHasher].
func (l *Log) Hash(start, n int64) ([sha256.Size]byte, error) {
	return l.stored[tlog.StoredHashIndex(bits.TrailingZeros64(uint64(n)), start/n)], nil
}

// Head returns the checkpoint that the log had at a size.
func (l *Log) Head(size int) receipt.Checkpoint {
	return receipt.Checkpoint{Origin: Origin, Size: int64(size), Root: Must(tlog.TreeHash(int64(size), l))}
}

// Bundle returns a bundle of the receipts that show selects, or of all if it is nil.
func (l *Log) Bundle(show func(position int) bool, splits ...int64) []byte {
	var out bytes.Buffer
	w := Must(receipt.NewBundleWriter(&out, Must(l.Head(len(l.Receipts)).Sign(LogKey)), splits, l.Hash))
	for position, r := range l.Receipts {
		if show == nil || show(position) {
			Must(0, w.Add(int64(position), r))
		}
	}
	Must(0, w.Close())
	return out.Bytes()
}
