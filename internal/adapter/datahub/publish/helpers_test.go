package publish_test

import (
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/app"
	"github.com/counterfoil-dev/counterfoil/internal/store/jobs"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	standin "github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/verify"
)

const absent = "urn:li:dataset:(urn:li:dataPlatform:postgres,commerce.absent,PROD)"

var basicTrace = testenv.Path("testdata", "traces", "vercel-ai5-basic", "001.pb")

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A site is a home and a DataHub that has the example catalog.
type site struct {
	*clitest.Home
	t      *testing.T
	server *standin.Server
	runs   int
}

func newSite(t *testing.T, database string) *site {
	s := &site{Home: clitest.New(t, database), t: t}
	s.newServer()
	return s
}

func eachSite(t *testing.T, test func(*testing.T, *site)) {
	dbtest.Each(t, func(t *testing.T, database string) { test(t, newSite(t, database)) })
}

// together runs subtests at once, however few cores there are: they mostly wait.
func together[T any](t *testing.T, cases map[string]T, test func(*testing.T, T)) {
	var running sync.WaitGroup
	for name, c := range cases {
		running.Go(func() { t.Run(name, func(t *testing.T) { test(t, c) }) })
	}
	running.Wait()
}

func (s *site) newServer() {
	s.server = standin.New(s.t, standin.ExampleCatalog())
	s.DataHub = s.server.URL
}

func (s *site) write(file, text string) {
	must(s.t, os.WriteFile(filepath.Join(s.Dir, file), []byte(text), 0o600))
}

// open returns the home's parts, which the caller closes.
func (s *site) open() *app.App {
	a, err := app.Open(s.Dir, "--database="+s.Database, "--datahub="+s.DataHub)
	must(s.t, err)
	return a
}

func (s *site) append(docs ...*dbom.Document) (ids []string) {
	a := s.open()
	defer a.Close()
	l, keys, err := a.Writer(s.t.Context())
	must(s.t, err)
	var entries []*ledger.Entry
	for _, doc := range docs {
		for i := range doc.Items {
			doc.Items[i].Salt = "00000000000000000000000000000001"
		}
		sealed := receipttest.Must(receipt.Seal(doc, keys.Issuer))
		entries = append(entries, receipttest.Must(ledger.NewEntry(verify.Receipt(sealed.Bytes(), keys.Admission))))
		ids = append(ids, sealed.ID())
	}
	_, err = l.Append(s.t.Context(), keys, entries...)
	must(s.t, err)
	return ids
}

// add appends n runs of an agent that read the assets.
func (s *site) add(n int, agent string, assets ...string) []string {
	docs := make([]*dbom.Document, n)
	for i := range docs {
		s.runs++
		docs[i] = standin.Run(agent, s.runs, assets...)
	}
	return s.append(docs...)
}

// owe adds jobs that publish receipts.
func (s *site) enqueue(ids ...string) {
	a := s.open()
	defer a.Close()
	var work jobs.Work
	for _, id := range ids {
		work.Pending = append(work.Pending, jobs.Job{Kind: jobs.Publish, Name: id})
	}
	must(s.t, jobs.Record(s.t.Context(), receipttest.Must(a.Ledger(s.t.Context())), work))
}

func (s *site) count(query string) (n int) {
	db := s.SQL(s.t)
	defer db.Close()
	must(s.t, db.QueryRow(query).Scan(&n))
	return n
}

func (s *site) jobs() int { return s.count(`SELECT count(*) FROM jobs WHERE kind = 'publish'`) }

type line struct{ ID, Job, State, URN, Error string }

// publish runs the command, and returns the ids by their state.
func (s *site) publish(status int, args ...string) map[datahub.State][]string {
	s.t.Helper()
	states := map[datahub.State][]string{}
	for _, l := range clitest.Lines[line](s.t, s.Fails(s.t, status, "", append([]string{"publish", "--json"}, args...)...).Stdout) {
		states[datahub.State(l.State)] = append(states[datahub.State(l.State)], l.ID)
	}
	return states
}

// holds checks that DataHub has the Documents of these receipts and no others.
func (s *site) holds(ids ...[]string) {
	s.t.Helper()
	var want []string
	for _, id := range slices.Concat(ids...) {
		want = append(want, datahub.DocumentURN(id))
	}
	slices.Sort(want)
	if got := s.server.Receipts(); !slices.Equal(got, want) {
		s.t.Fatalf("DataHub has %d Documents, want %d: %.300q", len(got), len(want), got[:min(len(got), 5)])
	}
}

// holdsOnce also checks that each is whole, and was stored one time only.
func (s *site) holdsOnce(ids ...[]string) {
	s.t.Helper()
	s.holds(ids...)
	for _, document := range s.server.Receipts() {
		for _, aspect := range []string{"documentInfo", "subTypes", "documentSettings"} {
			if _, version := s.server.Aspect(document, aspect); version != 1 {
				s.t.Fatalf("%s of %s is at version %d", aspect, document, version)
			}
		}
	}
}
