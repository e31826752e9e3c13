// Package compiler reduces spans to raw-free facts, groups facts into runs, and
// compiles each run into a document. No step uses a clock, the network or a model.
package compiler
