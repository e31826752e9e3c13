package verify_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"github.com/counterfoil-dev/counterfoil/internal/format/tree"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/trust"
	"github.com/counterfoil-dev/counterfoil/verify"
)

var runs = rt.NewLog(150, 1).Receipts

// drawLog returns a log, hashed by package tlog, and a selection from it.
func drawLog(t *rapid.T) (log *rt.Log, shown []int) {
	log = new(rt.Log)
	for _, r := range runs[:rapid.IntRange(1, len(runs)).Draw(t, "size")] {
		log.Append(r)
	}
	shown = rapid.SliceOfN(rapid.IntRange(0, len(log.Receipts)-1), 1, 8).Draw(t, "shown")
	slices.Sort(shown)
	return log, slices.Compact(shown)
}

func among(positions []int) func(int) bool {
	return func(position int) bool { return slices.Contains(positions, position) }
}

func audit(data []byte, options verify.BundleOptions, each func(verify.Entry) error) *verify.BundleResult {
	return rt.Must(verify.Bundle(context.Background(), bytes.NewReader(data), rt.Policy(), options, each))
}

func TestAnySelectionVerifiesAgainstTlog(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		log, shown := drawLog(t)
		kept := log.Head(rapid.IntRange(0, len(log.Receipts)).Draw(t, "kept"))
		data := log.Bundle(among(shown), kept.Size, 1000)
		var positions []int
		result := audit(data, verify.BundleOptions{Since: &kept}, func(e verify.Entry) error {
			positions = append(positions, int(e.Position))
			if e.InLog.Receipt.ID() != log.Receipts[e.Position].ID() {
				t.Fatalf("another receipt is at %d", e.Position)
			}
			return nil
		})
		if result.Err() != nil || result.Checkpoint != log.Head(len(log.Receipts)) || !slices.Equal(positions, shown) {
			t.Fatalf("%v, with %v shown", result.Err(), positions)
		}
		if complete := audit(data, verify.BundleOptions{Complete: true}, nil); (complete.Err() == nil) != (len(shown) == len(log.Receipts)) {
			t.Fatalf("completeness: %v", complete.Err())
		}
		kept.Root[0]++
		if forked := audit(data, verify.BundleOptions{Since: &kept}, nil); codes(forked.Reasons) != "fork" || forked.Vouched != 0 {
			t.Fatalf("another history gave %v", forked.Err())
		}
	})
}

func TestAnyEditOfTheLinesIsInvalid(t *testing.T) {
	outsider := append(bytes.Clone(rt.Sealed(999, 1).Bytes()), '\n')
	rapid.Check(t, func(t *rapid.T) {
		log, shown := drawLog(t)
		lines := slices.Collect(bytes.Lines(log.Bundle(among(shown))))
		i, j := rapid.IntRange(0, len(lines)-1).Draw(t, "i"), rapid.IntRange(0, len(lines)-1).Draw(t, "j")
		edits := map[string][][]byte{
			"removed":  slices.Concat(lines[:i], lines[i+1:]),
			"repeated": slices.Concat(lines[:j], lines[i:i+1], lines[j:]),
			"inserted": slices.Concat(lines[:i+1], [][]byte{outsider}, lines[i+1:]),
			"swapped":  slices.Concat(lines[:i], [][]byte{outsider}, lines[i+1:]),
			"cut":      slices.Concat(lines[:i], [][]byte{lines[i][:rapid.IntRange(0, len(lines[i])-2).Draw(t, "cut")]}),
		}
		if i != j {
			lines[i], lines[j] = lines[j], lines[i]
			edits["reordered"] = lines
		}
		for name, edited := range edits {
			if result := audit(bytes.Join(edited, nil), verify.BundleOptions{}, nil); result.Verdict != verify.Invalid || result.Vouched != 0 {
				t.Fatalf("%s: %s, vouching for %d", name, result.Verdict, result.Vouched)
			}
		}
	})
}

func TestEntriesComeInOrderAcrossBatches(t *testing.T) {
	log, next := rt.NewLog(1000, 1), 0
	result := audit(log.Bundle(nil), verify.BundleOptions{Complete: true}, func(e verify.Entry) error {
		if e.InLog.ID != log.Receipts[next].ID() || e.Line != next+2 {
			t.Fatalf("entry %d is from line %d", next, e.Line)
		}
		next++
		return nil
	})
	if result.Err() != nil || next != 1000 {
		t.Errorf("%d entries, %v", next, result.Err())
	}
}

func TestOneReceiptOfAMillionNeedsUnder10KB(t *testing.T) {
	const size, position = 1_000_000, 333_333
	r := rt.Sealed(0, 20)
	anyHash := func(start int64) tree.Hash { return tree.Leaf([]byte{byte(start)}) }
	var log tree.Tree
	withhold := func(end int64) {
		for start, n := range tree.Stubs(log.Size(), end) {
			log.Append(anyHash(start), n)
		}
	}
	withhold(position)
	log.Append(receipt.LeafHash(r.ID()), 1)
	withhold(size)

	var out bytes.Buffer
	head := receipt.Checkpoint{Origin: rt.Origin, Size: size, Root: log.Root()}
	w := rt.Must(receipt.NewBundleWriter(&out, rt.Must(head.Sign(rt.LogKey)), nil, func(start, _ int64) (tree.Hash, error) { return anyHash(start), nil }))
	rt.Must(0, errors.Join(w.Add(position, r), w.Close()))
	if overhead, err := out.Len()-len(r.Bytes()), audit(out.Bytes(), verify.BundleOptions{}, nil).Err(); overhead >= 10_000 || err != nil {
		t.Errorf("%d bytes more than the receipt, %v", overhead, err)
	} else {
		t.Logf("%d bytes more than the receipt", overhead)
	}
}

func TestBundleStopsOnErrors(t *testing.T) {
	data, stop := rt.NewLog(3, 1).Bundle(nil), errors.New("stop")
	if _, err := verify.Bundle(t.Context(), bytes.NewReader(data), rt.Policy(), verify.BundleOptions{}, func(verify.Entry) error { return stop }); !errors.Is(err, stop) {
		t.Errorf("the callback failed, and the error is %v", err)
	}
	if _, err := verify.Bundle(t.Context(), io.MultiReader(bytes.NewReader(data), iotest.ErrReader(stop)), rt.Policy(), verify.BundleOptions{}, nil); !errors.Is(err, stop) {
		t.Errorf("the reader failed, and the error is %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := verify.Bundle(ctx, bytes.NewReader(data), rt.Policy(), verify.BundleOptions{}, nil); !errors.Is(err, context.Canceled) {
		t.Errorf("the context ended, and the error is %v", err)
	}
}

func FuzzBundle(f *testing.F) {
	dir := testenv.Path("testdata", "vectors", "conformance")
	policy := rt.Must(trust.ParsePolicy(rt.Must(os.ReadFile(filepath.Join(dir, "policies", "default.json")))))
	for _, path := range rt.Must(filepath.Glob(filepath.Join(dir, "bundles", "*"))) {
		f.Add(rt.Must(os.ReadFile(path)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var entries []verify.Entry
		result := rt.Must(verify.Bundle(t.Context(), bytes.NewReader(data), policy, verify.BundleOptions{}, func(e verify.Entry) error {
			entries = append(entries, e)
			return nil
		}))
		if (result.Verdict == verify.Valid) != (len(result.Reasons) == 0) {
			t.Fatalf("%s with the reasons %v", result.Verdict, result.Reasons)
		}
		notValid := slices.ContainsFunc(entries, func(e verify.Entry) bool { return result.Final(e).Verdict != verify.Valid })
		if result.Verdict == verify.Valid && (notValid || len(entries) == 0 || result.Receipts+result.Withheld != result.Checkpoint.Size) {
			t.Fatalf("valid: %+v", result)
		}
	})
}

func TestAPastedCheckpointIsRead(t *testing.T) {
	head := rt.NewLog(3, 1).Head(3)
	pasted := "\n  " + strings.ReplaceAll(string(rt.Must(head.Sign(rt.LogKey))), "\n", " \r\n  ")
	if got, err := verify.Checkpoint([]byte(pasted), rt.Policy()); err != nil || got != head {
		t.Errorf("got %+v, %v", got, err)
	}
}
