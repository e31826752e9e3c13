package dbt

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
)

type manifest struct {
	header    `json:",embed"`
	Nodes     map[string]*node `json:"nodes"`
	Sources   map[string]*node `json:"sources"`
	Exposures map[string]*node `json:"exposures"`
	// These stand between others, and are no assets.
	Metrics        map[string]*link `json:"metrics"`
	SemanticModels map[string]*link `json:"semantic_models"`
	Functions      map[string]*link `json:"functions"`
	Groups         map[string]struct {
		Name  string `json:"name"`
		Owner owner  `json:"owner"`
	} `json:"groups"`

	settings catalog.Settings
	platform string
}

type link struct {
	DependsOn struct {
		Nodes []string `json:"nodes"`
	} `json:"depends_on"`
}

// An owner's email is one address or a list.
type owner struct {
	Name  string `json:"name"`
	Email any    `json:"email"`
}

type hook struct {
	SQL string `json:"sql"`
}

// A node is a model, seed, snapshot, test, source or exposure.
type node struct {
	link         `json:",embed"`
	ResourceType string `json:"resource_type"`
	Database     string `json:"database"`
	Schema       string `json:"schema"`
	Name         string `json:"name"`
	Alias        string `json:"alias"`
	Identifier   string `json:"identifier"`
	Description  string `json:"description"`
	Language     string `json:"language"`
	RawCode      string `json:"raw_code"`
	CompiledCode string `json:"compiled_code"`
	Config       struct {
		Materialized string `json:"materialized"`
		FullRefresh  *bool  `json:"full_refresh"`
		PreHook      []hook `json:"pre-hook"`
		PostHook     []hook `json:"post-hook"`
	} `json:"config"`
	Tags []string `json:"tags"`
	Meta struct {
		Owner any `json:"owner"`
	} `json:"meta"`
	Group           string `json:"group"`
	DeprecationDate string `json:"deprecation_date"`
	Columns         map[string]struct {
		Description string   `json:"description"`
		Tags        []string `json:"tags"`
		Config      struct {
			Tags any `json:"tags"`
		} `json:"config"`
	} `json:"columns"`

	// Of an exposure.
	Label string `json:"label"`
	Type  string `json:"type"`
	Owner owner  `json:"owner"`

	// Of a test.
	AttachedNode string `json:"attached_node"`
	ColumnName   string `json:"column_name"`
	TestMetadata struct {
		Name      string `json:"name"`
		Arguments struct {
			Columns any `json:"combination_of_columns"`
		} `json:"kwargs"`
	} `json:"test_metadata"`
}

func readManifest(file string, settings catalog.Settings) (*manifest, error) {
	m := &manifest{settings: settings}
	if err := decode(file, m, "manifest"); err != nil {
		return nil, err
	}
	m.platform = catalog.PlatformOf(m.Metadata.Adapter)
	if m.platform == "" {
		return nil, fmt.Errorf("%s does not say which database it is for; write it again with dbt compile", file)
	}
	for _, nodes := range []map[string]*node{m.Nodes, m.Sources, m.Exposures} {
		maps.DeleteFunc(nodes, func(_ string, n *node) bool { return n == nil })
	}
	return m, nil
}

func (m *manifest) node(id string) *node { return cmp.Or(m.Nodes[id], m.Sources[id]) }

func (n *node) isTable() bool {
	return n != nil && n.Config.Materialized != "ephemeral" &&
		slices.Contains([]string{"model", "seed", "snapshot", "source"}, n.ResourceType)
}

func (n *node) tableName() string { return cmp.Or(n.Alias, n.Identifier, n.Name) }

// urn is that of the node's table in the warehouse.
func (m *manifest) urn(n *node) string {
	return m.settings.Dataset(m.platform, n.Database, n.Schema, n.tableName())
}

// parents returns the URNs of the tables that a node depends on, directly or through what is
// no table. It also returns the ephemeral models among those, and whether it found every node.
func (m *manifest) parents(n *node) (tables []string, inlined []*node, whole bool) {
	whole = true
	seen := map[string]bool{}
	for queue := slices.Clone(n.DependsOn.Nodes); len(queue) > 0; queue = queue[1:] {
		id := queue[0]
		if seen[id] {
			continue
		}
		seen[id] = true
		switch parent, between := m.node(id), cmp.Or(m.Metrics[id], m.SemanticModels[id], m.Functions[id]); {
		case parent.isTable():
			tables = append(tables, m.urn(parent))
		case parent != nil:
			inlined = append(inlined, parent)
			queue = append(queue, parent.DependsOn.Nodes...)
		case between != nil:
			queue = append(queue, between.DependsOn.Nodes...)
		default:
			whole = false
		}
	}
	return tables, inlined, whole
}

// texts reads a value that is one string or a list of them.
func texts(value any) (all []string) {
	switch value := value.(type) {
	case string:
		if value != "" {
			all = []string{value}
		}
	case []any:
		for _, item := range value {
			all = append(all, texts(item)...)
		}
	}
	return all
}
