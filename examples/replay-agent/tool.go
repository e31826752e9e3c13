package main

import (
	"context"
	"encoding/json"
	"errors"
	"os"

	"github.com/jackc/pgx/v5"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
)

const (
	toolName   = "run_sql"
	toolSchema = `{"type":"object","properties":{"query":{"type":"string"}},"required":["query"]}`
)

func callTool(ctx context.Context, call toolCall) (result string, err error) {
	ctx, span := startSpan(ctx, "execute_tool", call.Function.Name, trace.SpanKindInternal,
		attribute.String("gen_ai.tool.name", call.Function.Name),
		attribute.String("gen_ai.tool.call.id", call.ID),
		attribute.String("gen_ai.tool.call.arguments", call.Function.Arguments),
		// A tool whose effect is unknown is not replayed without special approval.
		attribute.String("dbom.effect", "read"))
	defer func() { endSpan(span, err) }()

	var arguments struct{ Query string }
	if call.Function.Name != toolName || json.Unmarshal([]byte(call.Function.Arguments), &arguments) != nil {
		return "", errors.New("the only tool is " + toolName + ", which takes " + toolSchema)
	}
	if result, err = runSQL(ctx, arguments.Query); err == nil {
		span.SetAttributes(attribute.String("gen_ai.tool.call.result", result))
	}
	return result, err
}

// runSQL returns the rows of one query as a JSON array of objects.
func runSQL(ctx context.Context, query string) (result string, err error) {
	db, err := pgx.Connect(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		return "", err
	}
	defer db.Close(ctx)
	// Closing the connection rolls this back.
	tx, err := db.BeginTx(ctx, pgx.TxOptions{AccessMode: pgx.ReadOnly})
	if err != nil {
		return "", err
	}

	ctx, span := otel.Tracer("replay-agent").Start(ctx, "postgresql", trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(
		attribute.String("db.system.name", "postgresql"),
		attribute.String("db.namespace", db.Config().Database),
		attribute.String("db.query.text", query)))
	defer func() { endSpan(span, err) }()
	rows, err := tx.Query(ctx, query)
	if err != nil {
		return "", err
	}
	table, err := pgx.CollectRows(rows, pgx.RowToMap)
	if err != nil {
		return "", err
	}
	encoded, err := json.Marshal(table)
	return string(encoded), err
}
