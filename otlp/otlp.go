package otlp

import (
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/engine/compiler"
)

type (
	Asset              = compiler.Asset
	Catalog            = compiler.Catalog
	Compiler           = compiler.Compiler
	ContradictionError = compiler.ContradictionError
	Fact               = compiler.Fact
	Reference          = compiler.Reference
	Run                = compiler.Run
	Settings           = compiler.Settings
	Tool               = compiler.Tool
)

// ErrAmbiguous is a [Catalog]'s answer for a name that several assets match.
var ErrAmbiguous = compiler.ErrAmbiguous

// NewCompiler returns a compiler that commits to content with key.
func NewCompiler(key *dbom.CommitmentKey, settings Settings) (*Compiler, error) {
	return compiler.New(key, settings)
}

// Group assembles facts into runs.
func Group(facts []Fact) []*Run { return compiler.Group(facts) }

// Unreadable returns a fact that says that some spans of a trace were lost.
func Unreadable(trace pcommon.TraceID) Fact { return compiler.Unreadable(trace) }
