// Replay-agent answers the question in $INPUTS/question.txt from PostgreSQL. It is
// an agent that "counterfoil recover" can run again, and imports nothing from
// Counterfoil: it emits GenAI spans with their content, over OTLP/HTTP.
//
// It reads DATABASE_URL, OPENAI_BASE_URL, OPENAI_API_KEY, MODEL and OpenTelemetry's
// own variables. docs/operating/sandbox.md shows how to build its image.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

func main() {
	log.SetFlags(0)
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	question, err := os.ReadFile(filepath.Join(cmp.Or(os.Getenv("INPUTS"), "/inputs"), "question.txt"))
	if err != nil {
		return fmt.Errorf("%w; set INPUTS to a folder that holds question.txt", err)
	}
	for _, name := range []string{"DATABASE_URL", "OPENAI_BASE_URL"} {
		if os.Getenv(name) == "" {
			return fmt.Errorf("set %s", name)
		}
	}
	exporter, err := otlptracehttp.New(ctx)
	if err != nil {
		return err
	}
	// Every run needs its receipt, whatever OTEL_TRACES_SAMPLER or a caller says.
	provider := sdktrace.NewTracerProvider(sdktrace.WithSampler(sdktrace.AlwaysSample()), sdktrace.WithBatcher(exporter, sdktrace.WithBlocking()))
	otel.SetTracerProvider(provider)

	answer, err := ask(ctx, strings.TrimSpace(string(question)))
	if err == nil {
		fmt.Println(answer)
	}
	// Only ForceFlush reports a failed export.
	return errors.Join(err, provider.ForceFlush(ctx), provider.Shutdown(ctx))
}
