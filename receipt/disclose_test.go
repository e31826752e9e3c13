package receipt_test

import (
	"bytes"
	"crypto/sha256"
	"maps"
	"reflect"
	"slices"
	"testing"

	"github.com/gowebpki/jcs"
	"pgregory.net/rapid"

	"github.com/counterfoil-dev/counterfoil/dbom"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

func TestDiscloseReproducesTheVector(t *testing.T) {
	got := rt.Must(rt.Must(receipt.Parse(vector("valid.dbom.json"))).Disclose(4))
	if !bytes.Equal(got.Bytes(), rt.Must(jcs.Transform(vector("valid-partial.dbom.json")))) {
		t.Errorf("got %s", got.Bytes())
	}
}

func TestDiscloseShowsOnlyWhatWasChosen(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		doc := rt.Run(0, rapid.IntRange(1, 40).Draw(t, "size"))
		whole := rt.Must(receipt.Seal(doc, rt.Issuer))
		chosen := rapid.SliceOf(rapid.IntRange(0, len(doc.Items)-1)).Draw(t, "chosen")
		partial := rt.Must(whole.Disclose(chosen...))
		if partial.ID() != whole.ID() || partial.CheckSignatures() != nil {
			t.Fatal("the id or a signature changed")
		}
		shown := maps.Collect(partial.Items())
		for i, item := range doc.Items {
			_, again := partial.Disclose(i)
			if slices.Contains(chosen, i) {
				if !reflect.DeepEqual(shown[i], item) || again != nil {
					t.Fatalf("item %d is %+v, %v", i, shown[i], again)
				}
			} else if bytes.Contains(partial.Bytes(), []byte(item.Salt)) || again == nil {
				t.Fatalf("item %d is still there", i)
			}
		}
		fewer := chosen[:len(chosen)/2]
		if !bytes.Equal(rt.Must(partial.Disclose(fewer...)).Bytes(), rt.Must(whole.Disclose(fewer...)).Bytes()) {
			t.Fatal("withholding in two steps differs from one")
		}
	})
	for _, index := range []int{-1, 3} {
		if _, err := rt.Sealed(0, 3).Disclose(index); err == nil {
			t.Errorf("item %d of 3 was disclosed", index)
		}
	}
}

func TestOpenReproducesTheVector(t *testing.T) {
	secret, value := sha256.Sum256([]byte("dbom test commitment key")), []byte("Approve the renewal.")
	nonce := rt.Must(dbom.NewCommitmentKey(secret[:])).Nonce([16]byte{15: 1}, [8]byte{7: 0xa1}, sha256.Sum256(value), dbom.LabelText)
	r := rt.Must(receipt.Parse(vector("valid-partial.dbom.json")))
	opening := rt.Must(r.Open(4, "text", nonce, value))
	if got := rt.Must(opening.Marshal()); !bytes.Equal(got, rt.Must(jcs.Transform(vector("opening.json")))) {
		t.Errorf("got %s", got)
	}
	if _, err := r.Open(4, "text", nonce, value[1:]); code(err) != "opening-mismatch" {
		t.Errorf("another value gave %v", err)
	}
	if err := rt.Sealed(0, 5).CheckOpening(opening); code(err) != "opening-without-receipt" {
		t.Errorf("another receipt gave %v", err)
	}
}

func FuzzParseOpening(f *testing.F) {
	f.Add(vector("opening.json"))
	f.Add(bytes.Replace(vector("opening.json"), []byte("C4="), []byte("C5="), 1))
	f.Add(bytes.Replace(vector("opening.json"), []byte("C4="), []byte(`C4=\n`), 1))
	f.Fuzz(func(t *testing.T, data []byte) {
		opening, err := receipt.ParseOpening(data)
		if err != nil {
			return
		}
		if want, err := jcs.Transform(data); err == nil && !bytes.Equal(rt.Must(opening.Marshal()), want) {
			t.Fatalf("%s has a second spelling", want)
		}
	})
}
