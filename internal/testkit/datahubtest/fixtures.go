package datahubtest

import (
	"crypto/ed25519"
	"fmt"
	"testing"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// The datasets of [ExampleCatalog].
const (
	Orders      = "urn:li:dataset:(urn:li:dataPlatform:postgres,commerce.orders,PROD)"
	Customers   = "urn:li:dataset:(urn:li:dataPlatform:postgres,commerce.customers,PROD)"
	OrderEvents = "urn:li:dataset:(urn:li:dataPlatform:kafka,checkout.order_events,PROD)"
)

// ExampleCatalog returns the path of the catalog with the captured traces' tables.
func ExampleCatalog() string { return testenv.Path("examples", "catalog.json") }

// Client returns a client for the server that hardly waits between attempts.
func (s *Server) Client() *datahub.Client {
	s.t.Helper()
	return s.ClientAt(s.URL)
}

// ClientAt is [Server.Client] for another way to the server.
func (s *Server) ClientAt(url string) *datahub.Client {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	client, err := datahub.New(datahub.Config{URL: url, Token: s.switches.Token, RetryDelay: time.Millisecond})
	if err != nil {
		s.t.Fatal(err)
	}
	return client
}

var issuer = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))

// Run returns the document of an agent's nth run, which read the given assets.
func Run(agent string, n int, assets ...string) *dbom.Document {
	started := time.Date(2026, 3, 1, 9, 0, n, 0, time.UTC)
	doc := &dbom.Document{Header: dbom.Header{
		Kind: dbom.KindRun, Started: started, Ended: started.Add(time.Second), Agent: agent,
		TraceID: fmt.Sprintf("%032x", n+1), SpanID: "00000000000000a1", Status: dbom.StatusOK, Profile: 2,
	}}
	for _, asset := range assets {
		doc.Items = append(doc.Items, dbom.Item{Type: dbom.TypeDependency, URN: asset, State: "observed", Role: "input"})
	}
	return doc
}

// Seal signs a document. The same document always gives the same receipt.
func Seal(t testing.TB, doc *dbom.Document) *receipt.Receipt {
	t.Helper()
	for i := range doc.Items {
		doc.Items[i].Salt = fmt.Sprintf("%032x", i)
	}
	sealed, err := receipt.Seal(doc, issuer)
	if err != nil {
		t.Fatal(err)
	}
	return sealed
}
