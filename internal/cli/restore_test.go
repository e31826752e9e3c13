package cli_test

import (
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
	"github.com/counterfoil-dev/counterfoil/internal/format/keyfile"
	"github.com/counterfoil-dev/counterfoil/internal/store/transfer"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	lt "github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
)

// An incident came after the site's last backup: a run is in quarantine, a plan to accept
// it was rejected, and the second service is frozen.
type incident struct {
	*lt.Site
	run, rejected, backup, kept, bundle string
}

func readerOf(asset string, n int) *dbom.Document {
	doc := datahubtest.Run("pricing", n, asset)
	doc.Header.Profile = 2
	return doc
}

func newIncident(t *testing.T) *incident {
	in := &incident{Site: lt.NewSite(t, "")}
	in.run = in.Add(t, readerOf(orders, 0))[0]
	since := in.Out(t, "checkpoint")
	in.backup = in.Out(t, "backup")

	set := rt.Must(change.NewSet(change.Change{Asset: orders, Kind: change.AssetRemoved, OccurredAt: lt.Noon}))
	rt.Must(feed.AddSets(t.Context(), in.Ledger, "test", set))
	in.Run("campaigns", "--drain")
	in.Carry(t, in.Plan(t, "rights", "plan", lt.Revocation(t, "terms", lt.Feeds[1])))
	in.rejected = in.Plan(t, "recover", in.run, "--accept", "Fine.")
	in.OK(t, "reject", in.rejected, "--key", in.Approver)
	in.kept, in.bundle = in.Out(t, "checkpoint"), in.Out(t, "export", "--since", since)
	return in
}

// program runs the command in a process, which must end with a status, and returns all that it prints.
func program(t *testing.T, h *clitest.Home, status int, args ...string) string {
	t.Helper()
	cmd := servetest.Command(t, append(h.Flags(), args...)...)
	printed, _ := cmd.CombinedOutput()
	require.Equal(t, status, cmd.ProcessState.ExitCode(), "%v: %s", args, printed)
	return string(printed)
}

func forwardAuth(t *testing.T, s *servetest.Server, service string) int {
	return servetest.Do(t, http.MethodGet, s.API+"/v1/forward-auth?urn="+url.QueryEscape(service), nil).Status
}

func TestTheManualsRestoreBringsBackEveryAnswer(t *testing.T) {
	t.Parallel()
	in := newIncident(t)
	home := in.Home.Home
	require.NoError(t, in.Ledger.Close())
	for _, name := range []string{"ledger.db-wal", "ledger.db-shm"} {
		require.NoError(t, os.RemoveAll(filepath.Join(in.Dir, name)))
	}
	require.NoError(t, os.WriteFile(filepath.Join(in.Dir, "ledger.db"), []byte(lt.Read(in.backup)), 0o600))

	require.Contains(t, program(t, home, 2, "serve", "--otlp-http", "127.0.0.1:0", "--otlp-grpc", "127.0.0.1:0", "--listen", "127.0.0.1:0"), "second history")
	require.Contains(t, program(t, home, 1, "doctor", "--since", in.kept), "rolled-back")
	require.Contains(t, program(t, home, 2, "status", in.run), "was rolled back")

	require.NotContains(t, program(t, home, 0, "import", in.bundle), "cannot take new receipts")
	program(t, home, 0, "doctor", "--since", in.kept)
	require.Contains(t, program(t, home, 1, "status", in.run), "stale, in quarantine")
	require.Contains(t, program(t, home, 2, "apply", in.rejected), "the log says that it was rejected")
	s := servetest.StartIn(t, home)
	require.Equal(t, []int{204, 451}, []int{forwardAuth(t, s, lt.Services[0]), forwardAuth(t, s, lt.Services[1])})

	// The same request is a new plan, and the rejected one is listed again.
	require.NotContains(t, program(t, home, 0, "recover", in.run, "--accept", "Fine."), in.rejected)
	require.Contains(t, program(t, home, 1, "approve", in.rejected, "--key", in.Approver), "[rejected]")
	program(t, home, 0, "doctor", "--since", in.kept)
}

// cutShort restores the backup, and leaves it as an import that is killed after its commit does.
func (in *incident) cutShort(t *testing.T) *lt.Home {
	twin := restore(t, in.Home, in.backup)
	keys := twin.Keys()
	bundle := rt.Must(os.Open(in.bundle))
	defer bundle.Close()
	im := rt.Must(transfer.Verify(t.Context(), bundle, keys.Policy))
	defer im.Close()
	rt.Must(im.Admit(t.Context(), twin.Ledger, keys, keys.Policy, func(int) {}, func() error { return nil }))
	return twin
}

func TestAnImportThatIsCutShortGivesNoWrongAnswer(t *testing.T) {
	t.Parallel()
	in := newIncident(t)
	finishers := map[string]func(*testing.T, *lt.Home){
		"import": func(t *testing.T, h *lt.Home) { h.OK(t, "import", in.bundle) },
		"repair": func(t *testing.T, h *lt.Home) { h.OK(t, "doctor", "--repair") },
		"serve": func(t *testing.T, h *lt.Home) {
			h.Exec(t, `UPDATE jobs SET due = 0`)
			s := servetest.StartIn(t, h.Home)
			servetest.Eventually(t, "the rebuild", func() bool { return forwardAuth(t, s, lt.Services[1]) != 503 })
			s.Stop(t)
		},
	}
	for name, finish := range finishers {
		t.Run(name, func(t *testing.T) {
			twin := in.cutShort(t)
			require.Equal(t, []int{503, 503}, twin.ServiceStatuses())
			twin.Fails(t, 2, "have not been acted on", "status", in.run)
			twin.Fails(t, 1, "cut short", "doctor")
			finish(t, twin)
			require.Equal(t, []int{204, 451}, twin.ServiceStatuses())
			twin.Fails(t, 1, "stale, in quarantine", "status", in.run)
			twin.OK(t, "doctor")
		})
	}
}

func TestARecordersAmendmentLiftsNoQuarantine(t *testing.T) {
	t.Parallel()
	h, path := lt.New(t, ""), filepath.Join(t.TempDir(), "agent.pem")
	h.OK(t, "key", "add", "--generate", path, "--name", "agent")
	agent := rt.Must(keyfile.ReadSigner(path))
	own, homes := h.AddAs(t, h.Keys(), agent, readerOf(orders, 0))[0], h.Add(t, readerOf(orders, 1))[0]
	set := rt.Must(change.NewSet(change.Change{Asset: orders, Kind: change.AssetRemoved, OccurredAt: lt.Noon.Add(time.Hour)}))
	rt.Must(feed.AddSets(t.Context(), h.Ledger, "test", set))
	h.Run("campaigns", "--drain")

	elsewhere := lt.Open(t, sameKeys(t, h, ""))
	elsewhere.OK(t, "key", "accept-head")
	for n, id := range []string{own, homes} {
		doc := readerOf(revenue, n)
		doc.Header.Amends = []string{id}
		elsewhere.AddAs(t, elsewhere.Keys(), agent, doc)
	}
	importing(t, h, imported{Added: 2}, elsewhere.Out(t, "export"))
	for range 2 {
		for n, id := range []string{own, homes} {
			h.Fails(t, 1, "stale, in quarantine", "status", id)
			h.Fails(t, 1, "stale, in quarantine", "status", "--trace", readerOf(orders, n).Header.TraceID)
		}
		h.Run("campaigns", "--drain")
		h.OK(t, "doctor")
	}
}
