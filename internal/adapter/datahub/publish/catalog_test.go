package publish_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	standin "github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

func TestLiveAndFileCatalogsGiveTheSameReceipts(t *testing.T) {
	s := newSite(t, "")
	compile := func(args ...string) string {
		return s.OK(t, append([]string{"compile", "--no-ledger", testenv.Path("testdata", "traces")}, args...)...)
	}
	live := compile()
	if files := compile("--datahub", "none", "--catalog", standin.ExampleCatalog()); files != live || live == compile("--datahub", "none") {
		t.Error("the two sources must agree, and differ from no catalog")
	}
}

func TestADroppedColumnLeavesCoveragePartial(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		whole := string(receipttest.Must(os.ReadFile(standin.ExampleCatalog())))
		lines := slices.DeleteFunc(strings.Split(whole, "\n"), func(line string) bool { return strings.Contains(line, `"net_total"`) })
		s.write("later.json", strings.Join(lines, "\n"))
		s.server.Load(filepath.Join(s.Dir, "later.json"))
		if used := columns(s.show(s.IDs(t, "compile", basicTrace)[0])); used[standin.Orders] != "[customer_id] partial" {
			t.Errorf("the columns are %q", used)
		}
	})
}

func TestCompileOutlastsACatalogThatHangs(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.server.Fail(standin.Fault{})
	s.write("config.yaml", "{catalog: {wait: 1s}, datahub: {timeout: 1h}}")
	s.Fails(t, 0, "The catalog could not be read", "compile", testenv.Path("testdata", "traces"))
	all, marked := s.IDs(t, "list"), s.IDs(t, "list", "--gap", "catalog-unavailable")
	if len(marked) == 0 || len(marked) == len(all) {
		t.Errorf("%d of %d receipts have the gap", len(marked), len(all))
	}
}
