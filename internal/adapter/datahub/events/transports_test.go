package events_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

func save(t testing.TB, data []byte) string {
	path := filepath.Join(t.TempDir(), "file.json")
	must(t, os.WriteFile(path, data, 0o600))
	return path
}

func catalogOf(t testing.TB, aspects ...string) string {
	var rows []string
	for row := range slices.Chunk(aspects, 3) {
		rows = append(rows, fmt.Sprintf(`{"entityUrn":%q,"aspectName":%q,"aspect":{"json":%s}}`, row[0], row[1], row[2]))
	}
	return save(t, []byte("["+strings.Join(rows, ",")+"]"))
}

// retype changes the type of every column of orders in the example catalog, and
// returns a catalog file that says the same.
func retype(t testing.TB, server *datahubtest.Server) (catalogFile string) {
	value, _ := server.Aspect(orders, "schemaMetadata")
	for _, field := range value["fields"].([]any) {
		field.(map[string]any)["nativeDataType"] = "déjà vu"
	}
	encoded, err := json.Marshal(value)
	must(t, err)
	put(server, orders, "schemaMetadata", string(encoded))
	example, err := os.ReadFile(datahubtest.ExampleCatalog())
	must(t, err)
	edit, err := os.ReadFile(catalogOf(t, orders, "schemaMetadata", string(encoded)))
	must(t, err)
	return save(t, append(example, edit...))
}

// A campaign is what must not depend on the transport.
type campaign struct {
	ID          string `json:"id"`
	ChangeSet   string `json:"change_set"`
	Quarantined int    `json:"quarantined"`
	Counts      struct {
		Stale int `json:"stale"`
	} `json:"counts"`
}

func awaitCampaigns(t testing.TB, h *clitest.Home, n int) (campaigns []campaign) {
	t.Helper()
	servetest.Eventually(t, "the campaigns are sealed", func() bool {
		campaigns = clitest.Lines[campaign](t, h.Run("campaigns", "--json").Stdout)
		return len(campaigns) >= n
	})
	slices.SortFunc(campaigns, func(a, b campaign) int { return strings.Compare(a.ID, b.ID) })
	return campaigns
}

func TestEachTransportGivesTheSameCampaign(t *testing.T) {
	server := datahubtest.New(t, datahubtest.ExampleCatalog())
	reread := withReceipt(t, "")
	reread.DataHub = server.URL
	reread.OK(t, "changes", "reconcile")
	changed := retype(t, server)
	events := save(t, lines(server.Events()))

	first := withReceipt(t, "")
	first.Fails(t, 1, "1 new set", "changes", "apply", events)
	want, set := awaitCampaigns(t, first, 1), stored(t, storeIn(t, first))[0]
	if len(want) != 1 || want[0].ChangeSet != set.ID() || want[0].Counts.Stale == 0 {
		t.Fatalf("got %+v", want)
	}
	diff := []string{"changes", "diff", datahubtest.ExampleCatalog(), changed}
	homes := map[string]*clitest.Home{"reconcile": reread, "diff": withReceipt(t, ""), "poll": withReceipt(t, ""), "push": withReceipt(t, "")}
	reread.Fails(t, 1, "1 new set", "changes", "reconcile")
	homes["diff"].Fails(t, 1, "1 new set", append(diff, "--at", set.OccurredAt().Format(time.RFC3339Nano))...)
	homes["poll"].DataHub = server.URL
	servetest.StartIn(t, homes["poll"])
	if r := servetest.StartIn(t, homes["push"]).Call(t, http.MethodPost, "/v1/changes", lines(server.Events())); r.Status != http.StatusOK {
		t.Fatalf("got %+v", r)
	}
	for name, h := range homes {
		if got := awaitCampaigns(t, h, 1); !slices.Equal(got, want) {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
		h.Run("changes", "apply", events)
		h.Run(diff...)
		if sets := stored(t, storeIn(t, h)); len(sets) != 1 || sets[0].Feed != name {
			t.Errorf("%s: after the other transports, the sets are %v", name, sets)
		}
	}
}

func TestDiff(t *testing.T) {
	h := clitest.New(t, "")
	store := storeIn(t, h)
	diff := func(old, next string, want ...string) {
		t.Helper()
		time.Sleep(2 * time.Millisecond)
		before := len(stored(t, store))
		if listed := h.IDs(t, "changes", "diff", "--dry-run", old, next); len(listed) != len(want) || len(stored(t, store)) != before {
			t.Errorf("a dry run lists %v", listed)
		}
		h.OK(t, "changes", "diff", old, next)
		wantSets(t, stored(t, store)[before:], want...)
	}
	const other = datahubtest.Customers
	a := catalogOf(t, orders, "schemaMetadata", schema("a:int", "b:int"), other, "deprecation", `{"deprecated":true}`)
	b := catalogOf(t, orders, "schemaMetadata", schema("b:int"), other, "deprecation", `{"deprecated":true}`)
	c := catalogOf(t, orders, "schemaMetadata", schema("b:text"), assertion, "assertionRunEvent", run(time.Now(), "FAILURE"))
	diff(a, a)
	diff(a, b, "field-removed a")
	diff(a, b)
	diff(b, a, "field-added a")
	diff(a, b, "field-removed a")
	diff(b, c, "assertion-failed", "asset-removed", "field-retyped b")
	diff(a, b)
	h.Fails(t, 2, "holds no entity", "changes", "diff", a, catalogOf(t))
	h.Fails(t, 2, "in the future", "changes", "diff", a, b, "--at", "2999-01-01")

	// DataHub ingests the file afterwards.
	server := datahubtest.New(t, b)
	put(server, orders, "schemaMetadata", schema("b:text"))
	events := server.Events()
	wantSets(t, apply(t, store, events[len(events)-1], events[len(events)-1]))
}

func TestUnreadableEventsAreKeptShownAndSkipped(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database string) {
		h, broken := clitest.New(t, database), strings.Replace(deprecation("b"), "UPSERT", "\x00", 1)
		file := save(t, []byte(deprecation("a")+"\n"+broken+"\n"))
		h.Fails(t, 2, "line 2", "changes", "apply", "--dry-run", file)
		if out := h.OK(t, "changes", "unreadable") + h.OK(t, "changes", "list") + h.OK(t, "changes", "feeds"); out != "" {
			t.Errorf("a dry run stored %s", out)
		}
		h.Fails(t, 2, "1 new set", "changes", "apply", file)
		h.Fails(t, 2, "0 new sets", "changes", "apply", file)
		for saying, args := range map[string][]string{
			"\n  deprecated\n": {"changes", "list"}, "file  2026-09-21": {"changes", "feeds"},
			"not valid JSON": {"changes", "unreadable"}, "1 event could not be read": {"doctor"},
		} {
			if out := h.OK(t, args...); strings.Count(out, saying) != 1 {
				t.Errorf("%v: got %s", args, out)
			}
		}
		if raw := h.OK(t, "changes", "unreadable", "--raw"); raw != broken+"\n" {
			t.Errorf("got %q", raw)
		}
		h.OK(t, "changes", "unreadable", "--dismiss")
		if out := h.OK(t, "changes", "unreadable"); out != "" {
			t.Errorf("got %s", out)
		}
		h.Fails(t, 2, "use changes diff", "changes", "apply", "--dry-run", datahubtest.ExampleCatalog())
	})
}

func TestKilledPollersLoseAndDoubleNothing(t *testing.T) {
	testenv.Nightly(t)
	dbtest.Each(t, func(t *testing.T, database string) {
		server, h := datahubtest.New(t), clitest.New(t, database)
		h.DataHub = server.URL
		server.Set(datahubtest.Switches{DuplicateEvents: true})
		put(server, orders, "schemaMetadata", schema("id:int"))
		store := storeIn(t, h)
		replicas := []*servetest.Server{servetest.StartIn(t, h), servetest.StartIn(t, h)}
		const rounds, each = 4, 40
		for round := range rounds {
			for i := range each {
				put(server, orders, "schemaMetadata", schema(fmt.Sprint("id:int", round*each+i)))
			}
			awaitSets(t, store, round*each+1)
			replicas[round%2] = replicas[round%2].Restart(t)
		}
		want := idsOf(apply(t, newStore(t), server.Events()...))
		if got := idsOf(awaitSets(t, store, rounds*each)); len(want) != rounds*each || !slices.Equal(got, want) {
			t.Errorf("got %d sets, want %d", len(got), len(want))
		}
	})
}

func TestAPollerThatLostItsLockMovesNoCursorBack(t *testing.T) {
	server, store := datahubtest.New(t), newStore(t)
	put(server, orders, "deprecation", `{"deprecated":true}`)
	// While each poll is under way, another poller commits.
	polls := make(chan struct{}, 1000)
	server.Fail(datahubtest.Fault{Match: func(datahubtest.Request) bool {
		err := feed.Update(t.Context(), store.Ledger, "poll", func(tx *feed.Tx) error {
			return tx.SetState(feed.State{Cursor: fmt.Sprint("theirs ", time.Now().UnixNano())})
		})
		if err == nil {
			polls <- struct{}{}
		}
		return false
	}})
	stop := poll(t, store, server)
	for range 5 {
		<-polls
	}
	stop()
	wantSets(t, stored(t, store))
}

func TestPushNeedsATokenThatCanWrite(t *testing.T) {
	h := clitest.New(t, "")
	reader, writer := h.OK(t, "token", "create", "r", "--read-only"), h.OK(t, "token", "create", "w", "--scope", "changes")
	agent := h.OK(t, "token", "create", "agent")
	serve := servetest.StartIn(t, h, "--require-token")
	for token, accepted := range map[string]bool{"wrong": false, agent: false, reader: false, writer: true} {
		r := servetest.Do(t, http.MethodPost, serve.API+"/v1/changes", []byte(deprecation(fmt.Sprint(accepted))), "Authorization", "Bearer "+strings.TrimSpace(token))
		if (r.Status == http.StatusOK) != accepted {
			t.Errorf("got %+v", r)
		}
	}
	serve.Kill()
	wantSets(t, stored(t, storeIn(t, h)), "deprecated")
}
