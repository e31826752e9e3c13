package compiler_test

import (
	"path/filepath"
	"testing"

	"github.com/counterfoil-dev/counterfoil/internal/engine/compiler"
)

func TestReleasedMemoryChangesNoReceipt(t *testing.T) {
	receipts := func(name string, release bool) string {
		reduced := factsIn(filepath.Join(captureOf(name), "*"))
		stored := store(reduced)
		if release {
			compiler.ReleaseFacts(reduced)
		}
		facts := must(compiler.DecodeFacts(nil, stored))
		docs := compileFacts(t, facts)
		text := sealed(t, docs)
		if release {
			compiler.ReleaseFacts(facts)
			for _, doc := range docs {
				compiler.ReleaseDocument(doc)
			}
		}
		return text
	}
	want := map[string]string{}
	for _, f := range frameworks() {
		want[f.name] = receipts(f.name, false)
	}
	for name := range want {
		if receipts(name, true) != want[name] {
			t.Errorf("%s gives another receipt in memory that was released", name)
		}
	}
}
