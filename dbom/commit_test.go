package dbom_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"os"
	"testing"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

var (
	secret = sha256.Sum256([]byte("dbom test commitment key"))
	key    = receipttest.Must(dbom.NewCommitmentKey(secret[:]))
)

func TestReproducesTheVectors(t *testing.T) {
	data := receipttest.Must(os.ReadFile(testenv.Path("testdata", "vectors", "dbom-v1", "valid.dbom.json")))
	trace, run := [16]byte{15: 1}, [8]byte{7: 0xa1}
	commit := func(span byte, value, label string) dbom.Commitment {
		digest := sha256.Sum256([]byte(value))
		return dbom.Commit(key.Nonce(trace, [8]byte{7: span}, digest, label), digest, dbom.EncodingText)
	}
	var items []dbom.Item
	for i, item := range receipttest.Must(receipt.Parse(data)).Items() {
		items = append(items, item)
		if err := key.Salt(trace, run, &item); err != nil || item.Salt != items[i].Salt {
			t.Errorf("item %d has the salt %s, %v; want %s", i, item.Salt, err, items[i].Salt)
		}
	}
	if items[2].Input != commit(0xa3, "SELECT net_total FROM commerce.orders", dbom.LabelInput) {
		t.Error("the tool's input has another commitment")
	}
	if items[4].Text != commit(0xa1, "Approve the renewal.", dbom.LabelText) {
		t.Error("the answer has another commitment")
	}
}

func TestRefIsAsSpecified(t *testing.T) {
	mac := hmac.New(sha256.New, secret[:])
	mac.Write([]byte("dbom.v1 tag\x00ref\x00order-7"))
	if got, want := key.Ref("order-7"), hex.EncodeToString(mac.Sum(nil)[:16]); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if key.Tag("a", "bc") == key.Tag("ab", "c") {
		t.Error("a purpose runs into its value")
	}
}

func TestCommitmentKeyHas32Bytes(t *testing.T) {
	for _, size := range []int{0, 31, 64} {
		if _, err := dbom.NewCommitmentKey(make([]byte, size)); err == nil {
			t.Errorf("%d bytes were accepted", size)
		}
	}
}

func TestNoKeyIsRefusedOrHidesForGood(t *testing.T) {
	for _, none := range []*dbom.CommitmentKey{nil, {}} {
		if err := none.Salt([16]byte{}, [8]byte{}, new(dbom.Item)); err == nil || !none.IsZero() {
			t.Errorf("salting gave %v", err)
		}
		nonce := func() [32]byte { return none.Nonce([16]byte{}, [8]byte{}, [32]byte{}, dbom.LabelInput) }
		if first, ref := nonce(), none.Ref("order-7"); first == nonce() || ref == none.Ref("order-7") {
			t.Error("anyone could derive the same")
		}
	}
}

func TestAppendSaltedIsSaltAndAppendCanonical(t *testing.T) {
	key, _ := dbom.NewCommitmentKey(make([]byte, 32))
	for _, item := range []dbom.Item{
		{Type: "tool"}, {Type: "tool", Name: "t", SpanID: "01", Salt: "old"}, {Type: "tool", Name: "t", Extra: map[string][]byte{"a": []byte("1")}},
	} {
		twin := item
		got, err := key.AppendSalted([]byte("x"), [16]byte{1}, [8]byte{2}, &item)
		if err != nil || key.Salt([16]byte{1}, [8]byte{2}, &twin) != nil {
			t.Fatal("salting failed")
		}
		if want, _ := twin.AppendCanonical([]byte("x")); string(got) != string(want) || item.Salt != twin.Salt {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
