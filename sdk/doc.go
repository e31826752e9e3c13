// Package sdk records the runs of a Go agent, and can seal their receipts.
//
// A [Recorder] writes agents, calls and evidence as OpenTelemetry spans, through
// a tracer provider. [NewTracerProvider] makes one that records every run.
// Prompts, arguments, results and answers are committed inside the process, and
// errors are reduced to their type, so none of them is on a span. Send the spans to
// "counterfoil serve" with any OTLP exporter.
//
// An [Exporter] needs no server: it turns spans into signed receipts inside the
// process, whether a Recorder or another instrumentation made them.
//
// A [Gate] asks that server whether a tool may run.
//
// Package mcptrace records calls made through the Model Context Protocol.
// docs/guides/sdk.md is the guide.
package sdk
