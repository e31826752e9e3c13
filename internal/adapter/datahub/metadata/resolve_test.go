package metadata_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/metadata"
	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	standin "github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

// orders is the table as the captured traces give it.
var orders = catalog.Table{Name: "commerce.orders", System: "postgresql", Database: "shop", Environment: "test"}

func settingsOf(text string) (settings catalog.Settings) {
	if err := yaml.Unmarshal([]byte(text), &settings); err != nil {
		panic(err)
	}
	return settings
}

func resolver(c *catalog.Catalog, settings string) *catalog.Resolver {
	return must(catalog.NewResolver(c, settingsOf(settings)))
}

func TestResolve(t *testing.T) {
	const absent, ambiguous = -1, -2
	// A table is "name;system;database;environment", a dataset without an
	// environment is in PROD, and want indexes the datasets.
	for _, test := range []struct {
		why, table, settings, datasets string
		want                           int
	}{
		{"database from the span", "c.orders;postgresql;shop", "", "postgres,crm.c.orders postgres,shop.c.orders", 1},
		{"catalog without databases", "c.orders;postgresql;shop", "", "postgres,c.orders", 0},
		{"SQL with a database that the catalog lacks", "shop.c.orders;postgresql", "", "postgres,c.orders", 0},
		{"the SQL's database wins", "crm.c.orders;postgresql;shop", "", "postgres,crm.c.orders postgres,shop.c.orders", 0},
		{"the fuller name wins", "c.orders;postgresql;shop", "", "postgres,c.orders postgres,shop.c.orders", 1},
		{"another database", "c.orders;postgresql;shop", "", "postgres,crm.c.orders", absent},
		{"unknown database", "c.orders;postgresql", "", "postgres,crm.c.orders postgres,shop.c.orders", ambiguous},
		{"database from settings", "c.orders;postgresql", "database: crm", "postgres,crm.c.orders postgres,shop.c.orders", 0},
		{"another schema", "c.orders;postgresql", "", "postgres,shop.abc.orders postgres,orders postgres,c.old_orders", absent},
		{"only schema", "orders;postgresql;shop", "", "postgres,shop.c.orders", 0},
		{"unknown search path", "orders;postgresql;shop", "", "postgres,shop.c.orders postgres,shop.public.orders", ambiguous},
		{"unknown schema, one without a database", "orders;postgresql;shop", "", "postgres,c.orders postgres,shop.public.orders", ambiguous},
		{"schema from settings", "orders;postgresql;shop", "schema: public", "postgres,shop.c.orders postgres,shop.public.orders", 1},
		{"schema from the namespace", "orders;postgresql;shop|c", "schema: public", "postgres,shop.c.orders postgres,shop.public.orders", 0},
		{"SQL Server's instance", "shop..orders;microsoft.sql_server;one|crm", "", "mssql,shop.dbo.orders mssql,crm.dbo.orders", 0},
		{"MySQL has no schemas", "orders;mysql;shop", "", "mysql,crm.orders mysql,shop.orders", 1},
		{"MySQL across databases", "crm.orders;mysql;shop", "", "mysql,eu.crm.orders mysql,shop.orders", 0},
		{"platform from the span", "c.orders;postgresql", "platform: snowflake", "postgres,c.orders snowflake,c.orders", 0},
		{"another platform", "c.orders;mysql", "", "postgres,c.orders", absent},
		{"unknown platform", "c.orders;other_sql", "", "postgres,c.orders snowflake,c.orders", ambiguous},
		{"platforms that run no SQL", "c.orders", "", "dbt,c.orders postgres,c.orders kafka,c.orders", 1},
		{"platform from settings", "c.orders", "platform: snowflake", "postgres,c.orders snowflake,c.orders", 1},
		{"settings by system", "c.orders;postgresql", "systems: {PostgreSQL: {platform: redshift}}", "postgres,c.orders redshift,c.orders", 1},
		{"only instance", "c.orders;postgresql;shop", "", "postgres,eu.shop.c.orders", 0},
		{"unknown instance", "c.orders;postgresql;shop", "", "postgres,eu.shop.c.orders postgres,shop.c.orders", ambiguous},
		{"instance from settings", "c.orders;postgresql;shop", "instance: us", "postgres,eu.shop.c.orders postgres,US.shop.c.orders postgres,shop.c.orders", 1},
		{"no instance", "c.orders;postgresql;shop", "instance: none", "postgres,eu.shop.c.orders postgres,shop.c.orders", 1},
		{"unknown environment", "c.orders;postgresql", "", "postgres,c.orders postgres,c.orders,DEV", ambiguous},
		{"the run's environment", "c.orders;postgresql;;Staging", "", "postgres,c.orders postgres,c.orders,STG", 1},
		{"falling back on production", "c.orders;postgresql;;test", "", "postgres,c.orders postgres,c.orders,DEV", 0},
		{"production never falls back", "c.orders;postgresql;;production", "", "postgres,c.orders,DEV", absent},
		{"environment from settings", "c.orders;postgresql;;production", "environment: dev", "postgres,c.orders postgres,c.orders,DEV", 1},
		{"mapped environment", "c.orders;postgresql;;canary", "environments: {canary: QA}", "postgres,c.orders postgres,c.orders,QA", 1},
		{"any case", "c.orders;snowflake;shop", "", "snowflake,SHOP.C.Orders", 0},
		{"a spelling that does not fold", "c.orders;postgresql", "", "postgres,c.Orders postgres,c.orders", 1},
		{"a spelling that may have been quoted", "c.Orders;postgresql", "", "postgres,c.Orders postgres,c.orders", ambiguous},
		{"a platform that keeps case", "c.Orders;mysql", "", "mysql,c.Orders mysql,c.orders", 0},
		{"escaped characters", "c.a(b,É);postgresql", "", "postgres,c.a%28b%2Cé%29", 0},
		{"a name no URN can hold", "c.\x00\xff;postgresql", "", "postgres,c.orders", absent},
		{"mapped table", "Orders;postgresql;shop", "tables: {shop.orders: '" + dataset("hive,x,PROD") + "'}", "postgres,orders hive,x", 1},
		{"mapped to nothing", "orders", "tables: {orders: '" + dataset("hive,x,PROD") + "'}", "postgres,orders", absent},
		{"exact names", "Orders;postgresql;shop", "exact_names: true", "postgres,shop.public.orders postgres,shop.c.orders", 0},
	} {
		t.Run(test.why, func(t *testing.T) {
			var urns, rows []string
			for key := range strings.FieldsSeq(test.datasets) {
				if strings.Count(key, ",") == 1 {
					key += ",PROD"
				}
				urns, rows = append(urns, dataset(key)), append(rows, row(dataset(key), "status", "{}"))
			}
			expected := catalog.Resolution{Outcome: catalog.Absent}
			if test.want >= 0 {
				expected = catalog.Resolution{Outcome: catalog.Resolved, URN: urns[test.want]}
			} else if test.want == ambiguous {
				expected = catalog.Resolution{Outcome: catalog.Ambiguous, Candidates: []string{min(urns[0], urns[1]), max(urns[0], urns[1])}}
			}
			parts := strings.Split(test.table+";;;", ";")
			table := catalog.Table{Name: parts[0], System: parts[1], Database: parts[2], Environment: parts[3]}
			fromBothSources(t, func(t *testing.T, c *catalog.Catalog) {
				want(t, test.table, must(resolver(c, test.settings).Resolve(t.Context(), table)), expected)
			}, save(t, rows...))
		})
	}
}

func TestResolveInTheExampleAndTheShowcase(t *testing.T) {
	fromBothSources(t, func(t *testing.T, c *catalog.Catalog) {
		want(t, "URN", must(resolver(c, "").Resolve(t.Context(), orders)).URN, standin.Orders)
		want(t, "columns", must(c.Schema(t.Context(), standin.Orders)).Columns[:3], "[id customer_id net_total]")
	}, standin.ExampleCatalog())
	fromBothSources(t, func(t *testing.T, c *catalog.Catalog) {
		r := resolver(c, "")
		table := catalog.Table{Name: "ORDER_ENTRY.ORDERS", Database: "ORDER_ENTRY_DB"}
		want(t, "with no system", must(r.Resolve(t.Context(), table)).Outcome, catalog.Ambiguous)
		table.System = "snowflake"
		want(t, "URN", must(r.Resolve(t.Context(), table)).URN, dataset("snowflake,b2fd91.order_entry_db.order_entry.orders,PROD"))
	}, testenv.Shared(t, "datahub", "samples", "catalog", "showcase-ecommerce.json"))
}

func TestBadSettingsAreNamed(t *testing.T) {
	for settings, cause := range map[string]string{
		"environment: production":                 "catalog.environment is",
		"systems: {mysql: {environment: moon}}":   "catalog.systems.mysql.environment",
		"environments: {canary: STG, Canary: QA}": "twice",
		"tables: {orders: shop.orders}":           "catalog.tables.orders",
		"cache_ttl: -1s":                          "catalog.cache_ttl",
	} {
		if _, err := catalog.NewResolver(must(metadata.Load()), settingsOf(settings)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want an error with %q", settings, err, cause)
		}
	}
}

func TestResolveDoesNotTrustTheSearchIndex(t *testing.T) {
	server := standin.New(t, standin.ExampleCatalog())
	server.Set(standin.Switches{HoldSearch: true})
	refunds := dataset("postgres,shop.commerce.refunds,PROD")
	server.Put(refunds, "status", "{}")
	server.Put(standin.Orders, "status", `{"removed":true}`)
	r, table := resolver(metadata.Live(server.Client(), 0), ""), orders
	want(t, "deleted and still listed", must(r.Resolve(t.Context(), table)).Outcome, catalog.Absent)
	table.Name = "commerce.refunds"
	want(t, "new and not yet listed", must(r.Resolve(t.Context(), table)).URN, refunds)
}

// eventually waits for a cache to expire.
func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%s never happened", what)
		}
	}
}

func TestOutageIsNotAbsence(t *testing.T) {
	server := standin.New(t, standin.ExampleCatalog())
	server.Fail(standin.Fault{Status: 503})
	c := metadata.Live(server.Client(), time.Millisecond)
	r, ctx := resolver(c, ""), t.Context()
	errorOf := func(_ any, err error) error { return err }
	for i, err := range []error{
		errorOf(r.Resolve(ctx, orders)), errorOf(c.Exists(ctx, standin.Orders)), errorOf(c.Assets(ctx, standin.Orders)),
		errorOf(c.Schema(ctx, standin.Orders)), errorOf(c.Downstream(ctx, standin.Orders)), errorOf(c.Incidents(ctx, standin.Orders)), errorOf(c.Datasets(ctx)),
	} {
		if !datahub.Retryable(err) {
			t.Errorf("read %d gave %v", i, err)
		}
	}
	server.Heal()
	eventually(t, "recovery", func() bool {
		resolution, _ := r.Resolve(ctx, orders)
		return resolution.URN == standin.Orders
	})
}

func TestCallerGivesUpAlone(t *testing.T) {
	server := standin.New(t, standin.ExampleCatalog())
	ctx, cancel := context.WithCancel(t.Context())
	release := make(chan bool)
	server.Fail(standin.Fault{Match: func(standin.Request) bool { cancel(); <-release; return false }})
	r := resolver(metadata.Live(server.Client(), 0), "")
	if _, err := r.Resolve(ctx, orders); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	close(release)
	want(t, "the next caller", must(r.Resolve(t.Context(), orders)).URN, standin.Orders)
}

func TestMissesAreSharedAndAnswersKept(t *testing.T) {
	server := standin.New(t, standin.ExampleCatalog())
	c := metadata.Live(server.Client(), time.Hour)
	r := resolver(c, "")
	var group sync.WaitGroup
	for range 50 {
		group.Go(func() {
			for range 20 {
				must(c.Schema(t.Context(), must(r.Resolve(t.Context(), orders)).URN))
				must(r.Resolve(t.Context(), catalog.Table{Name: "gone", System: "postgresql"}))
			}
		})
	}
	group.Wait()
	want(t, "requests: the list, and one for each table", server.Counts().Requests, 3)
	must(c.Assets(t.Context(), standin.Orders, standin.Customers, standin.OrderEvents))
	want(t, "requests after the datasets and their fields", server.Counts().Requests, 5)
}

func TestChangesShowOnceForgottenOrExpired(t *testing.T) {
	server := standin.New(t, standin.ExampleCatalog())
	lasting, brief := metadata.Live(server.Client(), time.Hour), metadata.Live(server.Client(), time.Millisecond)
	lastingResolver, briefResolver := resolver(lasting, ""), resolver(brief, "")
	must(lastingResolver.Resolve(t.Context(), orders))
	must(briefResolver.Resolve(t.Context(), orders))
	want(t, "a change to a first version", must(lasting.Schema(t.Context(), standin.Orders)).Changed.IsZero(), true)

	before := time.Now().Truncate(time.Millisecond)
	server.Put(standin.Orders, "schemaMetadata", schemaOf(field("id", "uuid", "")))
	want(t, "cached columns", len(must(lasting.Schema(t.Context(), standin.Orders)).Columns), 7)
	lasting.Forget(standin.Orders)
	schema := must(lasting.Schema(t.Context(), standin.Orders))
	want(t, "columns, and changed too early", []any{schema.Columns, schema.Changed.Before(before)}, "[[id] false]")

	server.Remove(standin.Orders)
	lasting.Forget(standin.Orders)
	want(t, "a forgotten table", must(lastingResolver.Resolve(t.Context(), orders)).Outcome, catalog.Absent)
	unguessable := dataset("postgres,eu.shop.commerce.orders,PROD")
	server.Put(unguessable, "status", "{}")
	eventually(t, "a new list", func() bool { return must(briefResolver.Resolve(t.Context(), orders)).URN == unguessable })
}

func BenchmarkResolve(b *testing.B) {
	server := standin.New(b, standin.ExampleCatalog())
	client := server.Client()
	c := metadata.Live(client, time.Hour)
	r, ctx := resolver(c, ""), b.Context()
	for _, name := range []string{"commerce.orders", "commerce.gone"} {
		table := orders
		table.Name = name
		b.Run(fmt.Sprint("cached ", must(r.Resolve(ctx, table)).Outcome), func(b *testing.B) {
			for b.Loop() {
				if resolution := must(r.Resolve(ctx, table)); resolution.URN != "" {
					must(c.Schema(ctx, resolution.URN))
				}
			}
		})
	}
	b.Run("one request on loopback", func(b *testing.B) {
		for b.Loop() {
			must(client.Get(ctx, []string{standin.Orders}, "schemaMetadata"))
		}
	})
}
