package sdk_test

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"fmt"
	"log"
	"os"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/sdk"
)

// A first receipt, with the keys that "counterfoil init" made and no server.
func Example() {
	keys, err := sdk.ReadKeys(os.ExpandEnv("$HOME/.counterfoil/keys"))
	if err != nil {
		log.Fatal(err)
	}
	exporter, err := sdk.NewExporter(keys, sdk.SaveIn("receipts"), sdk.ExporterOptions{})
	if err != nil {
		log.Fatal(err)
	}
	provider := sdk.NewTracerProvider(exporter)
	recorder := &sdk.Recorder{TracerProvider: provider, CommitmentKey: keys.Commitment}

	ctx, run := recorder.StartAgent(context.Background(), sdk.Agent{Name: "pricing"})
	run.Evidence(sdk.Evidence{Table: "commerce.orders", Columns: []string{"net_total"}})
	if err := run.End("Offer a 5% discount.", nil); err != nil {
		log.Fatal(err)
	}
	if err := provider.Shutdown(ctx); err != nil {
		log.Fatal(err)
	}
}

// A tool's SQL becomes evidence, and the answer can be proved later.
func ExampleRecorder() {
	// These keys last for one process. Real ones come from sdk.ReadKeys or a key service.
	_, issuer, _ := ed25519.GenerateKey(nil)
	random := make([]byte, 32)
	rand.Read(random)
	key, _ := dbom.NewCommitmentKey(random)

	var sealed *receipt.Receipt
	exporter, err := sdk.NewExporter(sdk.Keys{Issuer: issuer, Commitment: key}, func(_ context.Context, r *receipt.Receipt) error {
		sealed = r
		return nil
	}, sdk.ExporterOptions{})
	if err != nil {
		log.Fatal(err)
	}
	provider := sdk.NewTracerProvider(exporter)
	var last sdk.Secret
	recorder := &sdk.Recorder{TracerProvider: provider, Keep: func(s sdk.Secret) { last = s }}

	ctx, run := recorder.StartAgent(context.Background(), sdk.Agent{Name: "pricing", Version: "1.2.0"})
	_, model := recorder.StartModel(ctx, sdk.Model{Name: "gpt-4o", Provider: "openai"}, "What should we offer?")
	model.Usage(sdk.Usage{InputTokens: 120, OutputTokens: 30})
	model.End("Look at their orders.", nil)
	_, tool := recorder.StartTool(ctx, sdk.Tool{Name: "run_sql", Effect: sdk.EffectRead},
		`{"query": "SELECT sum(net_total) FROM commerce.orders WHERE customer_id = 17"}`)
	tool.End("48211.37", nil)
	if err := run.End("Offer a 5% discount.", nil); err != nil {
		log.Fatal(err)
	}
	if err := provider.Shutdown(ctx); err != nil {
		log.Fatal(err)
	}

	for _, item := range sealed.Items() {
		if item.Type == dbom.TypeDependency {
			fmt.Println(sealed.Header().Agent, "used", item.Table)
		}
	}
	opening, err := last.Open(sealed)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("and answered %q\n", opening.Value)
	// Output:
	// pricing used commerce.orders
	// and answered "Offer a 5% discount."
}
