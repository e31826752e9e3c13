package change

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/sql/ddl"
)

// A State is all that matters of one value of one aspect. Every change is the
// difference between two states, whichever feed brought them.
type State struct {
	// Schema is the digest that receipts record, and Fields what it is made of.
	Schema string  `json:"schema,omitempty"`
	Fields []Field `json:"fields,omitempty"`
	Marks  []Mark  `json:"marks,omitempty"`
}

// A Field is one path of a schema. A state has each path and key once.
type Field struct {
	Path string `json:"path"`
	Key  bool   `json:"key,omitzero"`
	// Type is a digest of the declared types. PathType is one of those that a
	// version 2 path spells out, and is empty for version 1.
	Type     string `json:"type"`
	PathType string `json:"path_type,omitempty"`
	// Native is the type as [NativeType] spells it. It is a detail, which is not compared.
	Native string `json:"native,omitempty"`
}

// A Mark is something that holds of an asset. One with a cause starts when it
// appears and ends when it goes. Any other changes when its digest does.
type Mark struct {
	Asset  string `json:"asset"`
	Kind   Kind   `json:"kind"`
	Field  string `json:"field,omitempty"`
	Cause  string `json:"cause,omitempty"`
	Digest string `json:"digest,omitempty"`
	// Since is when the cause says that it began. It is a detail, which is not compared.
	Since time.Time `json:"since,omitzero"`
}

func (m Mark) change() Change {
	return Change{Asset: m.Asset, Kind: m.Kind, Field: m.Field, Cause: m.Cause}
}

// Equal reports whether two states are the same.
func (s State) Equal(other State) bool {
	a, b := s.withoutDetails(), other.withoutDetails()
	return a.Schema == b.Schema && slices.Equal(a.Fields, b.Fields) && slices.Equal(a.Marks, b.Marks)
}

// withoutDetails lets a state that was stored without them be the same as one that has them.
func (s *State) withoutDetails() *State {
	if s == nil {
		return nil
	}
	bare := &State{s.Schema, slices.Clone(s.Fields), slices.Clone(s.Marks)}
	for i := range bare.Fields {
		bare.Fields[i].Native = ""
	}
	for i := range bare.Marks {
		bare.Marks[i].Since = time.Time{}
	}
	return bare
}

// NativeType returns a platform's type with only its name and size, or "" if it says
// more than that: the members of an enum are content.
func NativeType(text string) string {
	parsed := ddl.ParseType(text)
	if parsed == nil || parsed.Partial {
		return ""
	}
	return parsed.String()
}

// widens reports whether a field's new type keeps every value of its old one.
func widens(entity string, was, is Field) bool {
	to := ddl.ParseType(is.Native)
	if to == nil || was.Native == "" || was.Native == is.Native {
		return false
	}
	dataset, _ := urn.ParseDataset(entity)
	return ddl.Convert(was.Native, "", to, dataset.Platform, false) == ddl.Widening
}

// diff returns what happened to an entity between two states, without times.
// With no state before, the aspect is new, and only causes start. A Document that
// begins as a draft was never taken back.
func diff(entity string, before *State, after State) []Change {
	if before == nil {
		causes := slices.DeleteFunc(slices.Clone(after.Marks), func(m Mark) bool { return m.Cause == "" || m.Cause == CauseUnpublished })
		return diffMarks(nil, causes)
	}
	changes := diffFields(entity, *before, after)
	// A field that came or went has not had its description edited.
	moved := map[string]bool{}
	for _, c := range changes {
		if c.Kind != FieldRetyped {
			moved[c.Field], moved[c.RenamedTo] = true, true
		}
	}
	for _, c := range diffMarks(before.Marks, after.Marks) {
		// Every state of a Document has a digest of its text, except one that an earlier release stored.
		firstDigest := c.Kind == DefinitionChanged && c.Before == "" && urn.Type(entity) == "document"
		if !moved[c.Field] && !firstDigest {
			changes = append(changes, c)
		}
	}
	return changes
}

func diffMarks(before, after []Mark) (changes []Change) {
	gone := make(map[Change]string, len(before))
	for _, mark := range before {
		gone[mark.change()] = mark.Digest
	}
	for _, mark := range after {
		c := mark.change()
		was, held := gone[c]
		delete(gone, c)
		if !held || was != mark.Digest {
			c.Before, c.After, c.Since = was, mark.Digest, mark.Since
			changes = append(changes, c)
		}
	}
	for c, was := range gone {
		// Neither a deletion nor a supersession can be taken back.
		if c.Cause != "" || c.Kind != AssetRemoved && c.Kind != DocumentSuperseded {
			c.Before, c.Ended = was, c.Cause != ""
			changes = append(changes, c)
		}
	}
	return changes
}

func diffFields(entity string, before, after State) (changes []Change) {
	note := func(kind Kind, path, renamedTo string) {
		c := Change{Asset: entity, Kind: kind, Field: path, RenamedTo: renamedTo}
		// A type that only a path spells out is not in the digests, and equal ones
		// would say that a run saw the new schema.
		if before.Schema != after.Schema {
			c.Before, c.After = before.Schema, after.Schema
		}
		changes = append(changes, c)
	}
	name := func(f Field) Field { return Field{Path: f.Path, Key: f.Key} }
	folded := func(f Field) Field { return Field{Path: strings.ToLower(f.Path), Key: f.Key} }
	gone := make(map[Field]Field, len(before.Fields))
	for _, field := range before.Fields {
		gone[name(field)] = field
	}
	added := map[Field][]Field{}
	for _, field := range after.Fields {
		was, held := gone[name(field)]
		delete(gone, name(field))
		if !held {
			added[folded(field)] = append(added[folded(field)], field)
		} else if retyped(was, field) {
			note(FieldRetyped, field.Path, "")
			c := &changes[len(changes)-1]
			c.OldType, c.NewType, c.Widening = was.Native, field.Native, widens(entity, was, field)
		}
	}
	removed := map[Field][]Field{}
	for field := range maps.Values(gone) {
		removed[folded(field)] = append(removed[folded(field)], field)
	}
	for spelling, old := range removed {
		// DataHub's fields have no identity, so any other rename would be a guess.
		if next := added[spelling]; len(old) == 1 && len(next) == 1 && !retyped(old[0], next[0]) {
			note(FieldRenamed, old[0].Path, next[0].Path)
			delete(added, spelling)
			continue
		}
		for _, field := range old {
			note(FieldRemoved, field.Path, "")
		}
	}
	for _, fields := range added {
		for _, field := range fields {
			note(FieldAdded, field.Path, "")
		}
	}
	return changes
}

func retyped(a, b Field) bool {
	return a.Type != b.Type || a.PathType != "" && b.PathType != "" && a.PathType != b.PathType
}

// Digest returns the SHA-256 of text in hex, for a [Mark].
func Digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}

// Fingerprint returns a short digest of values that are only ever compared.
func Fingerprint(values ...any) string {
	encoded, _ := json.Marshal(values) // They were decoded from JSON.
	return Digest(string(encoded))[:16]
}
