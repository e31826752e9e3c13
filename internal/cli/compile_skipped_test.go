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
	var status string
	if err := h.SQL(t).QueryRow(`SELECT status FROM trace_states`).Scan(&status); status != "skipped" {
		t.Errorf("the ledger says %q (%v)", status, err)
	}
}
