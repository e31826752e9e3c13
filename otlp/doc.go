// Package otlp compiles the OpenTelemetry traces of AI agents into documents.
//
// Compiling has three steps, and none of them uses a clock, the network or a
// model:
//
//   - [Compiler.Reduce] turns each span into a [Fact]. Content is committed
//     here and goes no further, so facts are safe to store while the rest of a
//     trace arrives.
//   - [Group] assembles facts into runs.
//   - [Compiler.Compile] turns a [Run] into a document for package receipt to
//     seal.
//
// The same spans give the same documents whatever their order, batching,
// encoding or repetition. [Read] decodes trace files. docs/reference/dialects.md lists
// the frameworks and attributes that are understood.
package otlp
