package verify_test

import (
	"bytes"
	"encoding/json" // stands in for the lax tools that rewrite receipts
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/verify"
)

func codes(reasons []verify.Reason) string {
	var list []string
	for _, reason := range reasons {
		list = append(list, reason.Code)
	}
	return strings.Join(list, " ")
}

// drawReceipt returns a valid receipt, some of whose items may be withheld.
func drawReceipt(t *rapid.T) *receipt.Receipt {
	r := rt.Must(receipt.Seal(rt.Documents.Draw(t, "document"), rt.Issuer))
	if size := r.Header().Size; size > 0 && rapid.Bool().Draw(t, "withhold") {
		return rt.Must(r.Disclose(rapid.SliceOf(rapid.IntRange(0, size-1)).Draw(t, "shown")...))
	}
	return r
}

func decode(data []byte) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	rt.Must(0, decoder.Decode(&value))
	return value
}

// layOut writes a value with its members in any order and any white space.
func layOut(t *rapid.T, value any) string {
	space := rapid.SampledFrom([]string{"", " ", "\r\n\t"}).Draw(t, "space")
	var parts []string
	switch value := value.(type) {
	case map[string]any:
		for _, name := range rapid.Permutation(slices.Sorted(maps.Keys(value))).Draw(t, "order") {
			parts = append(parts, layOut(t, name)+":"+layOut(t, value[name]))
		}
		return "{" + space + strings.Join(parts, ",") + "}"
	case []any:
		for _, element := range value {
			parts = append(parts, layOut(t, element))
		}
		return "[" + strings.Join(parts, ",") + space + "]"
	}
	return space + string(rt.Must(json.Marshal(value))) + space
}

func TestAnyLayoutVerifies(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := drawReceipt(t)
		result := verify.Receipt([]byte(layOut(t, decode(r.Bytes()))), rt.Policy())
		if result.Err() != nil || result.ID != r.ID() || !bytes.Equal(result.Receipt.Bytes(), r.Bytes()) {
			t.Fatal(result.Err())
		}
	})
}

// variants yields the text of value with one change of meaning, at every place
// and of every sort.
func variants(value any, yield func(string)) {
	text := func(v any) string { return string(rt.Must(json.Marshal(v))) }
	var open, end string
	var parts, additions []string
	var children []any
	var prefixes []string
	switch value := value.(type) {
	case map[string]any:
		open, end, additions = "{", "}", []string{`"added":null`}
		for _, name := range slices.Sorted(maps.Keys(value)) {
			children, prefixes = append(children, value[name]), append(prefixes, text(name)+":")
		}
	case []any:
		open, end, additions = "[", "]", []string{`{}`, `""`}
		children, prefixes = value, make([]string, len(value))
	case string:
		yield(text(value + "0"))
		if upper := strings.ToUpper(value); upper != value {
			yield(text(upper))
		}
		if runes := []rune(value); len(runes) > 0 {
			runes[len(runes)-1] ^= 1
			yield(text(string(runes)))
		}
		return
	case json.Number:
		for _, other := range []string{fmt.Sprint(rt.Must(value.Int64()) + 1), fmt.Sprint(rt.Must(value.Int64())*2 - 7), text(value.String()), value.String() + ".0"} {
			if other != value.String() {
				yield(other)
			}
		}
		return
	default:
		yield("false")
		return
	}
	for i, child := range children {
		parts = append(parts, prefixes[i]+text(child))
	}
	replace := func(from, to int, with ...string) {
		yield(open + strings.Join(slices.Concat(parts[:from], with, parts[to:]), ",") + end)
	}
	yield("null")
	for _, addition := range additions {
		replace(0, 0, addition)
	}
	for i, part := range parts {
		replace(i, i+1)
		replace(i, i, part)
		first := prefixes[i]
		if open == "{" {
			caseVaried := strings.ToUpper(first[:2]) + part[2:]
			replace(i, i+1, caseVaried)
			replace(i, i, caseVaried)
			replace(i, i, first+`"forged"`)
		} else if i > 0 && parts[i-1] != part {
			replace(i-1, i+1, part, parts[i-1])
		}
		variants(children[i], func(child string) { replace(i, i+1, prefixes[i]+child) })
	}
}

func TestAnyChangeOfMeaningIsInvalid(t *testing.T) {
	policy := rt.Policy()
	check := func(t rapid.TB, changed string) {
		if result := verify.Receipt([]byte(changed), policy); result.Verdict != verify.Invalid || result.Receipt != nil || result.Err() == nil {
			t.Fatalf("%s: %s", result.Verdict, changed)
		}
	}
	variants(decode(rt.Must(rt.Sealed(0, 7).Disclose(0, 1, 2, 6)).Bytes()), func(changed string) { check(t, changed) })
	rapid.Check(t, func(t *rapid.T) {
		var all []string
		variants(decode(drawReceipt(t).Bytes()), func(changed string) { all = append(all, changed) })
		for _, i := range rapid.SliceOfN(rapid.IntRange(0, len(all)-1), 20, 20).Draw(t, "changes") {
			check(t, all[i])
		}
	})
}

func TestEveryFlippedBitAndEveryCutIsInvalid(t *testing.T) {
	data, policy := rt.Must(rt.Sealed(0, 3).Disclose(2)).Bytes(), rt.Policy()
	for i := range data {
		inputs := [][]byte{data[:i]}
		for bit := range 8 {
			inputs = append(inputs, slices.Concat(data[:i], []byte{data[i] ^ 1<<bit}, data[i+1:]))
		}
		for _, input := range inputs {
			if result := verify.Receipt(input, policy); result.Verdict != verify.Invalid {
				t.Fatalf("%s: %s", result.Verdict, input)
			}
		}
	}
}

func TestNothingIsValidWithoutAPolicy(t *testing.T) {
	if result := verify.Receipt(rt.Sealed(0, 1).Bytes(), nil); result.Verdict != verify.Untrusted || codes(result.Reasons) != "no-policy" || result.Receipt != nil {
		t.Errorf("got %+v", result)
	}
	bundle := rt.Must(verify.Bundle(t.Context(), bytes.NewReader(rt.NewLog(2, 1).Bundle(nil)), nil, verify.BundleOptions{}, nil))
	if codes(bundle.Reasons) != "unknown-log untrusted-receipt" {
		t.Errorf("got %v", bundle.Err())
	}
}

func TestTooLargeIsRefusedUnread(t *testing.T) {
	if result := verify.Receipt(bytes.Repeat([]byte("["), receipt.MaxBytes+1), rt.Policy()); codes(result.Reasons) != "too-large" {
		t.Errorf("got %v", result.Err())
	}
}

func FuzzReceipt(f *testing.F) {
	genuine, policy := rt.Sealed(0, 3), rt.Policy()
	f.Add(genuine.Bytes())
	f.Add(rt.Must(genuine.Disclose(2)).Bytes())
	items := maps.Collect(genuine.Items())
	f.Fuzz(func(t *testing.T, data []byte) {
		result := verify.Receipt(data, policy)
		if result.Verdict != verify.Valid {
			return
		}
		if result.ID != genuine.ID() {
			t.Fatalf("forged: %s", data)
		}
		for i, item := range result.Receipt.Items() {
			if fmt.Sprint(item) != fmt.Sprint(items[i]) {
				t.Fatalf("item %d was forged: %s", i, data)
			}
		}
	})
}
