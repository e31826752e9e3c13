package dialect

import (
	"os"
	"strings"
	"testing"

	"github.com/counterfoil-dev/counterfoil/dbom"
)

func TestEveryGapIsExplained(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/reference/dialects.md")
	if err != nil {
		t.Fatal(err)
	}
	if last := GapCatalogUnavailable.Codes(); len(last) != 1 || last[0] != "catalog-unavailable" {
		t.Errorf("the bits and the codes are out of step: %v", last)
	}
	for _, code := range (^GapSet(0)).Codes() {
		if meaning, remedy := dbom.DescribeGap(code); meaning == "" || remedy == "" || !strings.Contains(string(manual), "| `"+code+"` |") {
			t.Errorf("%s lacks a description, a remedy or a row in the manual", code)
		}
	}
}
