package cli_test

import (
	"strings"
	"testing"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
)

func TestCompileNamesSkippedTraces(t *testing.T) {
	file := func(key string) string {
		return writeFile(t, "trace.json", []byte(`{"resourceSpans":[{"scopeSpans":[{"spans":[{"traceId":"`+strings.Repeat("ab", 16)+
			`","spanId":"0102030405060708","attributes":[{"key":"`+key+`","value":{"stringValue":"x"}}]}]}]}]}`))
	}
	h := clitest.New(t, "")
	h.OK(t, "compile", "--strict", file("http.route"))
	if result := h.Run("compile", file("gen_ai.unheard_of")); result.Status != 0 || !strings.Contains(result.Stderr, "no convention") {
		t.Errorf("got %+v", result)
	}
	h.Fails(t, 1, "1 trace with AI attributes, such as abab", "compile", "--strict", file("gen_ai.unheard_of"))
	if said := h.Run("status", "--trace", strings.Repeat("ab", 16)); said.Status != 2 || !strings.HasPrefix(said.Stdout, "skipped: ") {
		t.Errorf("status gives %+v", said)
	}
	if said := h.OK(t, "doctor"); !strings.Contains(said, "1 trace skipped") {
		t.Errorf("doctor says:\n%s", said)
	}
	var status string
	if err := h.SQL(t).QueryRow(`SELECT status FROM trace_states`).Scan(&status); status != "skipped" {
		t.Errorf("the ledger says %q (%v)", status, err)
	}
}
