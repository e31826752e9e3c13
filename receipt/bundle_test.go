package receipt_test

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"golang.org/x/mod/sumdb/note"
	"pgregory.net/rapid"

	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

func TestBundleWriterReproducesTheVectors(t *testing.T) {
	var log rt.Log
	for _, line := range bytes.Split(bytes.TrimSpace(vector("bundle-complete.jsonl")), []byte("\n"))[1:] {
		log.Append(rt.Must(receipt.Parse(line)))
	}
	for name, show := range map[string]func(int) bool{"bundle-complete.jsonl": nil, "bundle-one.jsonl": func(i int) bool { return i == 2 }} {
		// The first lines differ, because the vectors' log key is not published.
		_, got, _ := bytes.Cut(log.Bundle(show), []byte("\n"))
		if _, want, _ := bytes.Cut(vector(name), []byte("\n")); !bytes.Equal(got, want) {
			t.Errorf("%s: got\n%s", name, got)
		}
	}
	if kept := rt.Must(receipt.ParseCheckpoint(vector("checkpoint-3.txt"))); kept != log.Head(3) {
		t.Errorf("the checkpoint is %+v, and tlog says %+v", kept, log.Head(3))
	}
}

func TestCheckpointsAreThoseOfPackageNote(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		seed := rapid.SliceOfN(rapid.Byte(), 32, 32).Draw(t, "seed")
		c := receipt.Checkpoint{
			Origin: rapid.StringMatching(`[a-zé./-]{1,20}`).Draw(t, "origin"),
			Size:   rapid.Int64Range(0, 1<<53-1).Draw(t, "size"),
			Root:   [32]byte(rapid.SliceOfN(rapid.Byte(), 32, 32).Draw(t, "root")),
		}
		private, public, err := note.GenerateKey(bytes.NewReader(seed), c.Origin)
		key := ed25519.NewKeyFromSeed(seed)
		if got := rt.Must(receipt.LogKey(c.Origin, key)); err != nil || got != public {
			t.Fatalf("the log key is %s, want %s, %v", got, public, err)
		}
		text := fmt.Sprintf("%s\n%d\n%s\n", c.Origin, c.Size, base64.StdEncoding.EncodeToString(c.Root[:]))
		signed := rt.Must(c.Sign(keyService{key, key}))
		if want := rt.Must(note.Sign(&note.Note{Text: text}, rt.Must(note.NewSigner(private)))); !bytes.Equal(signed, want) {
			t.Fatalf("got %s, want %s", signed, want)
		}
		if got := rt.Must(receipt.ParseCheckpoint(signed)); got != c {
			t.Fatalf("read back %+v", got)
		}
	})
	for _, c := range []receipt.Checkpoint{{}, {Origin: "my log"}, {Origin: "a+b"}, {Origin: "a\x00"}, {Origin: "a", Size: -1}} {
		if _, err := c.Sign(rt.LogKey); err == nil {
			t.Errorf("%+v was signed", c)
		}
	}
}

func TestBundleWriterNoticesABrokenLedger(t *testing.T) {
	log := rt.NewLog(5, 1)
	start := func(hash receipt.RangeHasher) *receipt.BundleWriter {
		return rt.Must(receipt.NewBundleWriter(io.Discard, rt.Must(log.Head(5).Sign(rt.LogKey)), nil, hash))
	}
	w := start(log.Hash)
	if err := errors.Join(w.Add(2, log.Receipts[3]), w.Close()); code(err) != "log-mismatch" {
		t.Errorf("a swapped receipt gave %v", err)
	}
	w = start(log.Hash)
	if w.Add(2, log.Receipts[2]) != nil || w.Add(2, log.Receipts[2]) == nil || w.Add(5, log.Receipts[2]) == nil {
		t.Error("positions must ascend and lie within the checkpoint")
	}
	if err := start(nil).Add(1, log.Receipts[1]); err == nil || !strings.Contains(err.Error(), "position 0") {
		t.Errorf("a missing receipt gave %v", err)
	}
	if err := start(func(_, _ int64) ([32]byte, error) { return [32]byte{}, io.ErrClosedPipe }).Close(); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("a failed lookup gave %v", err)
	}
}

func FuzzParseCheckpoint(f *testing.F) {
	f.Add(vector("checkpoint-3.txt"))
	f.Add(bytes.Replace(vector("checkpoint-3.txt"), []byte("\n3\n"), []byte("\n+3\n"), 1))
	f.Fuzz(func(t *testing.T, data []byte) {
		c, err := receipt.ParseCheckpoint(data)
		if text := fmt.Appendf(nil, "%s\n%d\n%s\n", c.Origin, c.Size, base64.StdEncoding.EncodeToString(c.Root[:])); err == nil && !bytes.HasPrefix(data, text) {
			t.Fatalf("%q has a second spelling", text)
		}
	})
}
