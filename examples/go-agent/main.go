// Go-agent answers a question about a small shop, and records its run with
// package sdk.
//
//	go run ./examples/go-agent -keys ~/.counterfoil/keys "Which customer spent the most?"
//
// It sends spans to OTEL_EXPORTER_OTLP_ENDPOINT over gRPC. With -receipts it needs
// no server, and seals the receipt itself.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/counterfoil-dev/counterfoil/sdk"
)

func main() {
	log.SetFlags(0)
	keys := flag.String("keys", "", "the `folder` of keys that \"counterfoil init\" made (required)")
	receipts := flag.String("receipts", "", "seal the receipt here and write it to this `folder`")
	flag.Parse()
	if flag.NArg() != 1 || *keys == "" {
		fmt.Fprintln(os.Stderr, "usage: go-agent -keys FOLDER [-receipts FOLDER] QUESTION")
		flag.PrintDefaults()
		os.Exit(2)
	}
	if err := run(context.Background(), *keys, *receipts, flag.Arg(0)); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, keys, receipts, question string) error {
	key, err := sdk.ReadCommitmentKey(filepath.Join(keys, "commitment.key"))
	if err != nil {
		return err
	}
	exporter, err := newExporter(ctx, keys, receipts)
	if err != nil {
		return err
	}
	provider := sdk.NewTracerProvider(exporter)

	answer, err := ask(ctx, &sdk.Recorder{TracerProvider: provider, CommitmentKey: key}, question)
	if err != nil {
		_ = provider.Shutdown(ctx) // It would only repeat a failed export.
		return err
	}
	fmt.Println(answer)
	return provider.Shutdown(ctx)
}

func newExporter(ctx context.Context, keyFolder, receipts string) (sdktrace.SpanExporter, error) {
	if receipts == "" {
		return otlptracegrpc.New(ctx)
	}
	keys, err := sdk.ReadKeys(keyFolder)
	if err != nil {
		return nil, err
	}
	return sdk.NewExporter(keys, sdk.SaveIn(receipts), sdk.ExporterOptions{})
}
