package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"

	_ "modernc.org/sqlite"

	"github.com/counterfoil-dev/counterfoil/sdk"
)

const (
	maxTurns    = 8
	instruction = "Answer from the tables customers(id, name) and orders(customer_id, net_total)."
	shop        = `
		CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT);
		CREATE TABLE orders (customer_id INTEGER, net_total REAL);
		INSERT INTO customers VALUES (1, 'Halvorsen Maritime'), (2, 'Okapi Freight');
		INSERT INTO orders VALUES (1, 48211.37), (2, 950.00), (2, 1200.50);
		PRAGMA query_only = ON;`
)

var sqlTool = sdk.Tool{
	Name:     "run_sql",
	Effect:   sdk.EffectRead,
	Schema:   `{"type":"object","properties":{"query":{"type":"string"}},"required":["query"]}`,
	Database: sdk.Database{Platform: "sqlite"},
}

func ask(ctx context.Context, recorder *sdk.Recorder, question string) (string, error) {
	ctx, run := recorder.StartAgent(ctx, sdk.Agent{Name: "shop_analyst", Version: "1.0.0"})
	answer, err := converse(ctx, recorder, question)
	// An answer that was not recorded is an error, so nobody acts on it.
	return answer, errors.Join(err, run.End(answer, err))
}

func converse(ctx context.Context, recorder *sdk.Recorder, question string) (string, error) {
	messages := []message{{Role: "system", Content: instruction}, {Role: "user", Content: question}}
	for range maxTurns {
		reply, err := chat(ctx, recorder, messages)
		if err != nil || len(reply.ToolCalls) == 0 {
			return reply.Content, err
		}
		messages = append(messages, reply)
		for _, call := range reply.ToolCalls {
			// The recorder finds the query's tables in the arguments.
			ctx, step := recorder.StartTool(ctx, sqlTool, call.Function.Arguments)
			result, err := runSQL(ctx, call.Function.Arguments)
			step.End(result, err)
			if err != nil {
				result = "error: " + err.Error()
			}
			messages = append(messages, message{Role: "tool", Content: result, ToolCallID: call.ID})
		}
	}
	return "", errors.New("the model gave no answer")
}

func runSQL(ctx context.Context, arguments string) (string, error) {
	var parsed struct{ Query string }
	if err := json.Unmarshal([]byte(arguments), &parsed); err != nil {
		return "", err
	}
	db, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		return "", err
	}
	defer db.Close()
	db.SetMaxOpenConns(1) // Each connection would have a database of its own.
	if _, err := db.ExecContext(ctx, shop); err != nil {
		return "", err
	}
	rows, err := db.QueryContext(ctx, parsed.Query)
	if err != nil {
		return "", err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return "", err
	}
	table := [][]any{}
	for rows.Next() {
		row := make([]any, len(columns))
		for i := range row {
			row[i] = new(any)
		}
		if err := rows.Scan(row...); err != nil {
			return "", err
		}
		table = append(table, row)
	}
	result, err := json.Marshal(table)
	return string(result), errors.Join(err, rows.Err())
}
