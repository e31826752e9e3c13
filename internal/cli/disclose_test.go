package cli_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"strconv"
	"strings"
	"testing"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/engine/reveal"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/corpus"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	lt "github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

func opened(path string) *receipt.Opening {
	return rt.Must(receipt.ParseOpening([]byte(lt.Read(path))))
}

func TestEveryCommitmentOpensFromItsTraceAndItsValue(t *testing.T) {
	t.Parallel()
	h := lt.New(t, "")
	total := 0
	for _, folder := range corpus.Captured(t) {
		for line := range strings.Lines(h.Run("compile", folder.Dir, "--no-ledger").Stdout) {
			file := lt.File(t, line)
			for index, item := range rt.Must(receipt.Parse([]byte(line))).Items() {
				for member, c := range map[string]dbom.Commitment{"input": item.Input, "output": item.Output, "value": item.Value, "text": item.Text} {
					if c.IsZero() {
						continue
					}
					args := []string{"open", file, "--item", strconv.Itoa(index), "--member", member}
					fromTrace := h.OK(t, append(args, folder.Dir)...)
					value := rt.Must(receipt.ParseOpening([]byte(fromTrace))).Value
					total++
					if h.OK(t, append(args, "--value", lt.File(t, string(value)))...) != fromTrace {
						t.Errorf("%s: %s of item %d opens in two ways", folder.Name, member, index)
					}
				}
			}
		}
	}
	if total < 100 {
		t.Errorf("only %d commitments were opened", total)
	}
}

func TestACustomersCopyOfTheAnswer(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		h, traces := lt.New(t, database), corpus.Named(t, "vercel-ai5-basic")
		id, answer := h.IDs(t, "compile", traces.Dir)[0], traces.Labels.FinalOutput
		last := strconv.Itoa(rt.Must(receipt.Parse([]byte(h.OK(t, "show", "--json", id)))).Header().Size - 1)
		partial, opening := h.Out(t, "disclose", id, "--item", last), h.Out(t, "open", id, "--item", last, traces.Dir)
		if strings.Contains(lt.Read(partial), "commerce") || string(opened(opening).Value) != answer {
			t.Fatalf("%s\n%s", lt.Read(partial), lt.Read(opening))
		}
		h.OK(t, "verify", partial, "--opening", opening)
		for saying, saved := range map[string]string{"a final newline": answer + "\r\n", "byte-order mark": "\ufeff" + answer + "\n", "white space": " " + answer} {
			if h.Fails(t, 0, saying, "open", partial, "--item", last, "--value", lt.File(t, saved)).Stdout != lt.Read(opening) {
				t.Errorf("with %s the opening differs", saying)
			}
		}

		wrong := opened(opening)
		wrong.Value = bytes.Replace(wrong.Value, []byte("7.5"), []byte("9.5"), 1)
		h.Fails(t, 1, "opening-mismatch", "verify", partial, "--opening", lt.File(t, string(rt.Must(wrong.Marshal()))))
		h.Fails(t, 1, "opening-mismatch", "open", id, "--item", last, "--value", lt.File(t, string(wrong.Value)))
		h.Fails(t, 1, "do not hold the value", "open", id, "--item", last, corpus.Named(t, "genkit-parallel").Dir)
		h.Fails(t, 1, "opening-item-withheld", "verify", h.Out(t, "disclose", id, "--item", "0", "1"), "--opening", opening)

		h.Fails(t, 2, "--item "+last+`  "output" with "text"`, "open", id)
		h.Fails(t, 2, `it has "text"`, "open", id, "--item", last, "--member", "input", traces.Dir)
		h.Fails(t, 2, `"input", "output"; choose one`, "open", id, "--item", "1", traces.Dir)
		h.Fails(t, 2, "no commitment", "open", id, "--item", "0", traces.Dir)
		h.Fails(t, 2, "goes with --value", "open", id, "--item", last, lt.File(t, answer))
		h.Fails(t, 2, "withheld", "open", partial, "--item", "1", traces.Dir)
		h.Fails(t, 2, "[0] agent pricing_agent", "disclose", id)
		h.Fails(t, 2, "no item 99", "disclose", h.Out(t, "export", id), "--item", "99")
		h.Fails(t, 2, "also an input", "disclose", partial, "--header-only", "--out", partial)
		h.Fails(t, 2, "several receipts", "disclose", lt.File(t, lt.Read(partial), lt.Read(partial)), "--header-only")
	})
}

func TestCommitmentsThatOthersMade(t *testing.T) {
	t.Parallel()
	h, nonce := lt.New(t, ""), [32]byte{7}
	doc := h.NextRun(1)
	doc.Items[0].Output = dbom.Commit(nonce, sha256.Sum256([]byte("two\nlines")), dbom.EncodingText)
	doc.Items[0].Input = dbom.Commit(nonce, sha256.Sum256([]byte("glassbox.runtime.value.v1\x00"+`{"a":1,"b":2}`)), "glassbox.runtime.value.v1")
	id := h.Add(t, doc)[0]
	for member, value := range map[string]string{"output": "two\r\nlines\r\n", "input": `{"b": 2, "a": 1}`} {
		h.Fails(t, 1, "--nonce", "open", id, "--item", "0", "--value", lt.File(t, value))
		opening := h.Out(t, "open", id, "--item", "0", "--value", lt.File(t, value), "--nonce", hex.EncodeToString(nonce[:]))
		h.OK(t, "verify", h.Out(t, "export"), "--opening", opening)
		if opened(opening).Member != member {
			t.Errorf("opened %s, want %s", opened(opening).Member, member)
		}
	}
}

func FuzzReadReceipt(f *testing.F) {
	f.Add(rt.NewLog(3, 2).Bundle(func(position int) bool { return position == 1 }))
	f.Fuzz(func(t *testing.T, data []byte) {
		if r, err := reveal.ReadReceipt(bytes.NewReader(data)); err == nil && r.CheckSignatures() != nil {
			t.Error("a forged receipt was read")
		}
	})
}
