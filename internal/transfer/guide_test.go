package transfer_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/counterfoil-dev/counterfoil/internal/corpus"
	lt "github.com/counterfoil-dev/counterfoil/internal/ledgertest"
	rt "github.com/counterfoil-dev/counterfoil/internal/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testenv"
	"github.com/counterfoil-dev/counterfoil/internal/verifycmd"
)

var shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")

func TestTheAuditorsGuideRuns(t *testing.T) {
	h, traces := lt.New(t, ""), corpus.Named(t, "vercel-ai5-basic")
	h.Fill(t, 3)
	id := h.IDs(t, "compile", traces.Dir)[0]
	output := regexp.MustCompile(`\[(\d+)\] output`).FindStringSubmatch(h.OK(t, "show", id))[1]
	guide := lt.Read(testenv.Path("docs", "auditing.md"))
	t.Chdir(t.TempDir())
	rt.Must(0, os.WriteFile("answer.txt", []byte(traces.Labels.FinalOutput+"\n"), 0o600))
	verified := 0
	for _, block := range shellBlock.FindAllStringSubmatch(guide, -1) {
		for line := range strings.Lines(strings.NewReplacer("$ID", id, "$ITEM", output).Replace(block[1])) {
			words := strings.Fields(line)
			if words[0] == "counterfoil" {
				h.OK(t, words[1:]...)
				continue
			}
			var said strings.Builder
			if verified++; words[0] != "counterfoil-verify" || verifycmd.Main(t.Context(), words[1:], nil, &said, &said) != 0 {
				t.Fatalf("%s%s", line, &said)
			}
		}
		h.Fill(t, 2) // The log grows between the steps.
	}
	if verified != 3 {
		t.Errorf("the guide verifies %d times", verified)
	}
}
