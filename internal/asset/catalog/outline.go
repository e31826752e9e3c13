package catalog

import (
	"cmp"
	"context"
	"slices"

	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/sql/lineage"
)

// An Outline is all that may be stored of how an asset is built: names and digests, and no code.
type Outline struct {
	Lineage `json:"lineage"`
	Storage Storage `json:"storage,omitzero"`
	// Hidden says that it is built by code that cannot be followed.
	Hidden bool `json:"hidden,omitzero"`
	// SQL and Template are digests of those of its [Definition], without layout and comments.
	SQL      string `json:"sql,omitempty"`
	Template string `json:"template,omitempty"`
	Partial  bool   `json:"partial,omitzero"`
	// Fields are the paths in its schema, or nil if it has none.
	Fields []string `json:"fields,omitempty"`
	// Siblings are its other URNs.
	Siblings []string `json:"siblings,omitempty"`
}

// Outline returns that of an entity which the snapshot has.
func (s *Snapshot) Outline(entity string) *Outline {
	o, _ := s.Catalog().outline(context.Background(), s.assets[entity]) // A snapshot never fails to answer.
	return o
}

// Outlines returns those of all the entities that data can flow through.
func (s *Snapshot) Outlines() map[string]*Outline {
	outlines := map[string]*Outline{}
	for entity, asset := range s.assets {
		if !asset.Exists() || !changeable(entity) {
			continue
		}
		o := s.Outline(entity)
		if asset.Type == "dataset" || !o.isBlank() || slices.Contains(asset.Subtypes, FunctionSubtype) {
			outlines[entity] = o
		}
	}
	return outlines
}

func (c *Catalog) outline(ctx context.Context, asset *Asset) (*Outline, error) {
	l, err := c.ownLineage(ctx, asset.URN)
	if err != nil {
		return nil, err
	}
	o := &Outline{Lineage: *l, Storage: asset.Storage, Hidden: asset.Inputs == InputsHidden, Siblings: union(asset.Targets[Sibling])}
	for _, field := range asset.fields() {
		o.Fields = append(o.Fields, field.Path)
	}
	if code := asset.Definition; code != nil {
		o.SQL, o.Template = code.Digests(asset.URN)
		o.Partial = code.Partial
	}
	return o, nil
}

// Digests returns those of the code that builds an entity, without its layout and comments.
// A form that the definition lacks has none.
func (d *Definition) Digests(entity string) (sql, template string) {
	key, _ := qualifiedName(entity)
	if d.SQL != "" {
		sql = lineage.Digest(d.SQL, key.Platform)
	}
	if d.Template != "" {
		template = lineage.TemplateDigest(d.Template, key.Platform)
	}
	return sql, template
}

// isBlank reports that nothing is said to build the asset.
func (o *Outline) isBlank() bool {
	return len(o.Upstream) == 0 && o.SQL == "" && o.Template == "" && !o.Hidden
}

// isWithin reports whether other has each of the outline's edges.
func (o *Outline) isWithin(other *Outline) bool {
	return !slices.ContainsFunc(o.Upstream, func(parent string) bool { return !slices.Contains(other.Upstream, parent) })
}

// buildsLike reports whether two outlines say the same of how an asset is built.
func (o Outline) buildsLike(other Outline) bool {
	o.Fields, other.Fields = nil, nil
	return change.Fingerprint(o) == change.Fingerprint(other)
}

// TellsLessThan reports whether the outline comes from a source that knows less than that of
// an earlier one did, so that what it lacks has not gone.
func (o *Outline) TellsLessThan(earlier *Outline) bool {
	switch {
	case o.SQL != "" || o.Hidden && !earlier.Hidden || !o.isWithin(earlier):
		return false
	case o.Template != "": // dbt compiles only the models that a command selects.
		return o.Template == earlier.Template && earlier.SQL != ""
	case earlier.isBlank():
		return !o.Known && (earlier.Known || o.Storage == StorageUnknown)
	}
	return o.isBlank() || !o.Known && o.Storage != View && earlier.SQL == ""
}

// isCompletedBy reports whether a later outline can be news of how the asset was built all
// along, and not a change to it.
func (o *Outline) isCompletedBy(later *Outline) bool {
	was, is := definitionDigests(o, later)
	return was == is && (!o.Known || o.isWithin(later))
}

// either returns what is safe to believe of an asset that was built in one of two ways.
func (o *Outline) either(other *Outline) *Outline {
	if o == nil {
		return other
	}
	both := &Outline{SQL: cmp.Or(other.SQL, o.SQL), Template: cmp.Or(other.Template, o.Template), Partial: o.Partial || other.Partial}
	both.Storage, both.Hidden = cmp.Or(o.Storage, other.Storage), o.Hidden || other.Hidden
	both.Siblings = union(o.Siblings, other.Siblings)
	if other.Storage == Stored {
		both.Storage = Stored
	}
	if o.isBlank() && o.isCompletedBy(other) {
		both.Lineage = other.Lineage
		return both
	}
	both.Upstream = union(o.Upstream, other.Upstream)
	both.Known, both.Complete = o.Known && other.Known, o.Complete && other.Complete
	both.Traced = slices.DeleteFunc(union(o.Traced, other.Traced), func(parent string) bool {
		return o.isUntraced(parent) || other.isUntraced(parent)
	})
	both.addInputs(&o.Lineage)
	both.addInputs(&other.Lineage)
	return both
}

func (o *Outline) isUntraced(parent string) bool {
	return slices.Contains(o.Upstream, parent) && !slices.Contains(o.Traced, parent)
}

func unionOfInputs(lists ...[]lineage.Input) []lineage.Input {
	all := slices.Concat(lists...)
	slices.SortFunc(all, func(a, b lineage.Input) int {
		return cmp.Or(cmp.Compare(a.Table, b.Table), cmp.Compare(a.Column, b.Column))
	})
	return slices.Compact(all)
}
