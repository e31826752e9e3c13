package compiler

import (
	"crypto/cipher"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/trace/dialect"
)

// profile is the version of the rules that map spans to items. It goes up
// whenever the same spans would give a different document.
const profile = 2

// Settings supply what spans do not show.
type Settings struct {
	// Tools describes tools, retrievers, services and SQL functions by name.
	Tools map[string]Tool
	// Agents describes agents by the name that receipts are to give them.
	Agents map[string]Agent
}

// An Agent is what the operator knows about an agent.
type Agent struct {
	// Matches lists the names in spans that mean this agent. A * stands for any text.
	Matches []string `yaml:"matches" mapstructure:"matches"`
	// OpensWithExamples says that the turns before its first question are fixed
	// examples, and no earlier conversation.
	OpensWithExamples bool `yaml:"opens_with_examples" mapstructure:"opens_with_examples"`
}

// A Tool is what the operator knows about a tool or a retriever.
type Tool struct {
	// Effect is read, reversible or irreversible.
	Effect string `yaml:"effect" mapstructure:"effect"`
	// Reads lists the URNs or tables that every call depends on.
	Reads []string `yaml:"reads" mapstructure:"reads"`
	// ReadsNothing says that the tool depends on no data.
	ReadsNothing bool `yaml:"reads_nothing" mapstructure:"reads_nothing"`
	// Platform and Database say where the tool's SQL runs, as db.system.name
	// and db.namespace would.
	Platform string `yaml:"platform" mapstructure:"platform"`
	Database string `yaml:"database" mapstructure:"database"`
}

func (t Tool) describesReads() bool { return t.ReadsNothing || len(t.Reads) > 0 }

func (t Tool) validate() error {
	if t.Effect != "" && !slices.Contains(dialect.Effects, t.Effect) {
		return fmt.Errorf("effect %q is not one of %s", t.Effect, strings.Join(dialect.Effects, ", "))
	}
	if t.ReadsNothing && len(t.Reads) > 0 {
		return fmt.Errorf("it has both reads and reads_nothing; keep one")
	}
	for _, source := range t.Reads {
		if _, ok := dialect.ParseAsset(source); !ok && (strings.HasPrefix(source, "urn:") || dialect.Label(source) == "") {
			return fmt.Errorf("%q is neither a table nor the URN of an asset", source)
		}
	}
	if !dialect.Printable(t.Platform+t.Database, dialect.MaxName) {
		return fmt.Errorf("its platform or database is not a printable name")
	}
	return nil
}

// A Compiler reduces spans and compiles runs under one commitment key. It is
// safe for concurrent use.
type Compiler struct {
	key      *dbom.CommitmentKey
	tools    map[string]Tool
	agents   map[string]Agent
	aliases  []alias
	cipher   cipher.AEAD
	schemas  memo[[]toolSchema]
	columns  memo[map[string][]string]
	toolTags memo[tag]
	reducers sync.Pool
}

// New returns a compiler, or an error if the settings are not valid.
func New(key *dbom.CommitmentKey, settings Settings) (*Compiler, error) {
	if key.IsZero() {
		return nil, fmt.Errorf("a compiler needs a commitment key from dbom.NewCommitmentKey")
	}
	for _, name := range slices.Sorted(maps.Keys(settings.Tools)) {
		tool := settings.Tools[name]
		if err := tool.validate(); err != nil {
			return nil, fmt.Errorf("tool %q: %w", name, err)
		}
	}
	aliases, err := newAliases(settings.Agents)
	if err != nil {
		return nil, err
	}
	c := &Compiler{key: key, tools: maps.Clone(settings.Tools), agents: maps.Clone(settings.Agents), aliases: aliases}
	c.cipher, err = newCipher(key)
	if err != nil {
		return nil, err
	}
	c.reducers.New = func() any { return &reducer{Compiler: c} }
	return c, nil
}

// What a tag stands for. Those of calls and columns also appear in receipts, as
// [dbom.CommitmentKey.Call] and [dbom.CommitmentKey.Column] give them.
const (
	purposeSpanName = "span name"
	purposeCall     = "call"
	purposeTool     = "tool"
	purposeQuery    = "query"
	purposeColumn   = "column"
	purposeValue    = "input value"
)

func (c *Compiler) tag(purpose, value string) tag {
	if value == "" {
		return tag{}
	}
	sum := c.key.Tag(purpose, value)
	return tag(sum[:len(tag{})])
}
