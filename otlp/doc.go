// Package otlp compiles the OpenTelemetry traces of AI agents into documents, for
// package receipt to seal.
//
// [Compiler.CompileFile] does it in one call. For spans that come in batches, use
// its three steps: [Compiler.Reduce], [Group] and [Compiler.Compile]. None of them
// uses a clock, the network or a model, and the same spans give the same documents
// whatever their order, batching, encoding or repetition.
// docs/reference/dialects.md lists the frameworks that are understood.
package otlp
