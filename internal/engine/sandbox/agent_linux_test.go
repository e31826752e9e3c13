//go:build integration

package sandbox

import (
	"net/url"
	"strings"
	"testing"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/sandboxtest"
	"github.com/counterfoil-dev/counterfoil/internal/trace/tracefile"
)

func TestExampleAgent(t *testing.T) {
	database := must(url.Parse(dbtest.Postgres(t)))
	model := sandboxtest.Model(t, func(question string) string { return "SELECT " + question + " AS product" })
	spec, printed := probeSpec(t, must(Resolve(t.Context(), sandboxtest.Layout(t, sandboxtest.Agent))))
	spec.Endpoints = []Endpoint{{5432, database.Host}, {8000, model}}
	database.Host = "127.0.0.1:5432"
	spec.Env = []string{"DATABASE_URL=" + database.String(), "OPENAI_BASE_URL=http://localhost:8000/v1"}
	spec.Inputs = t.TempDir()
	writeTree(t, spec.Inputs, map[string]string{"question.txt": "6 * 7\n"})

	var spans strings.Builder
	report, err := Run(t.Context(), spec, func(request []byte) error {
		spans.Write(must(new(ptrace.JSONMarshaler).MarshalTraces(must(tracefile.DecodeProto(request)))))
		return nil
	})
	if err != nil || report.ExitCode != 0 || report.Connections[5432] == 0 || report.Connections[8000] == 0 {
		t.Fatalf("got %+v, %v; it printed %s", report, err, printed)
	}
	wantText(t, printed.String(), `The result is [{"product":42}]`)
	wantText(t, spans.String(), "invoke_agent shop_analyst", "chat gpt-4o", "execute_tool run_sql", "db.query.text", `[{\"product\":42}]`)
}
