package verify_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/counterfoil-dev/counterfoil/internal/base/textfile"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
	"github.com/counterfoil-dev/counterfoil/verify"
)

func TestSchemasAgreeWithTheVectors(t *testing.T) {
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	fits := func(schema string, data []byte) error {
		return compiler.MustCompile(testenv.Path("docs", "schemas", schema+".schema.json")).
			Validate(rt.Must(jsonschema.UnmarshalJSON(bytes.NewReader(textfile.Decode(data)))))
	}
	vectors := testenv.Path("testdata", "vectors")
	load := func(name string) []byte { return rt.Must(os.ReadFile(filepath.Join(vectors, name))) }

	accepted := map[string][][]byte{
		"receipt": {rt.Sealed(0, 20).Bytes(), load("dbom-v1/valid.dbom.json"), load("dbom-v1/valid-partial.dbom.json")},
		"trust":   {rt.Must(rt.Policy().Marshal()), load("dbom-v1/trust.json"), load("conformance/policies/default.json"), load("conformance/policies/minimal.json")},
		"opening": {load("dbom-v1/opening.json"), load("conformance/openings/answer.json")},
	}
	for _, path := range rt.Must(filepath.Glob(filepath.Join(vectors, "conformance", "receipts", "*.json"))) {
		if data := rt.Must(os.ReadFile(path)); verify.Receipt(data, rt.Policy()).Verdict == verify.Valid {
			accepted["receipt"] = append(accepted["receipt"], data)
		}
	}
	for line := range bytes.Lines(append(load("dbom-v1/bundle-one.jsonl"), load("conformance/bundles/bundle-flagged-and-superseded.jsonl")...)) {
		accepted["bundle-line"] = append(accepted["bundle-line"], line)
	}
	accepted["trust"] = append(accepted["trust"], load("witnesses/retired-pinned.json"), load("witnesses/authority.json"))
	accepted["bundle-line"] = slices.AppendSeq(accepted["bundle-line"], bytes.Lines(load("witnesses/stamped.jsonl")))
	for schema, inputs := range accepted {
		for _, data := range inputs {
			if err := fits(schema, data); err != nil {
				t.Errorf("%v\n%s", err, data)
			}
		}
	}

	for _, c := range []struct {
		schema, pattern string
		names           []string
	}{
		{"receipt", "receipts/%s.dbom.json", []string{
			"extra-member", "no-gaps-member", "time-with-offset", "time-with-trailing-zero", "impossible-date", "run-without-trace", "too-many-items",
			"item-without-salt", "stub-with-extra-member", "no-signatures", "upper-case-signature", "seventeen-signatures", "unknown-kind",
		}},
		{"trust", "policies/%s.json", []string{"unknown-member", "zero-signatures", "retired-without-end"}},
		{"opening", "openings/%s.json", []string{"malformed"}},
		{"bundle-line", "bundles/%s.jsonl", []string{"bundle-extra-member"}},
	} {
		for _, name := range c.names {
			data := load("conformance/" + fmt.Sprintf(c.pattern, name))
			if c.schema == "bundle-line" {
				data, _, _ = bytes.Cut(data, []byte("\n"))
			}
			if fits(c.schema, data) == nil {
				t.Errorf("the %s schema accepts %s", c.schema, name)
			}
		}
	}
}
