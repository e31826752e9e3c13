// Package aspect knows the shapes of DataHub's metadata outside any server: its
// metadata files, its patches, and which fields are edges between entities.
//
// Values are JSON as decoded into an any.
package aspect

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/base/textfile"
)

// A ChangeType says what a [Proposal] does to its aspect.
type ChangeType int

// The changes that a proposal can ask for.
const (
	Upsert ChangeType = iota
	Create            // only if the aspect is not there yet
	Patch             // Value is a patch for [ApplyPatch]
	Delete            // of the whole entity if Name is its key aspect
)

var changes = map[string]ChangeType{
	"": Upsert, "UPSERT": Upsert, "UPDATE": Upsert, "RESTATE": Upsert,
	"CREATE": Create, "CREATE_ENTITY": Create, "PATCH": Patch, "DELETE": Delete,
}

// A Proposal is one change to one aspect of an entity.
type Proposal struct {
	URN, Name string
	Change    ChangeType
	Value     any
}

// ReadFile calls apply for each proposal in one of DataHub's metadata files.
// Errors, those of apply too, name the file and the line.
func ReadFile(path string, apply func(Proposal) error) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	text, err := textfile.Text(data)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if err := read(text, apply); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// read takes an array of rows, one row, or one row a line.
func read(data []byte, apply func(Proposal) error) error {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(data))
	at := func(offset int64, err error) error {
		rest := bytes.TrimLeft(data[min(offset, int64(len(data))):], " \t\r\n,")
		before := data[:len(data)-len(rest)]
		return fmt.Errorf("line %d: %w", 1+max(bytes.Count(before, []byte("\n")), bytes.Count(before, []byte("\r"))), err)
	}
	for {
		start := decoder.InputOffset()
		err := readNext(decoder, apply)
		var syntax *jsontext.SyntacticError
		switch {
		case errors.As(err, &syntax):
			return at(syntax.ByteOffset, fmt.Errorf("not valid JSON (%w); a catalog is what DataHub's file sink writes", syntax.Err))
		case errors.Is(err, io.EOF) && start == 0:
			return errors.New("the file is empty; a catalog is what DataHub's file sink writes")
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return at(start, err)
		}
	}
}

// readNext takes a row, or a bracket of the array around the rows.
func readNext(decoder *jsontext.Decoder, apply func(Proposal) error) error {
	if kind := decoder.PeekKind(); kind == ']' || kind == '[' && decoder.StackDepth() == 0 {
		_, err := decoder.ReadToken()
		return err
	}
	var row any
	if err := json.UnmarshalDecode(decoder, &row); err != nil {
		return err
	}
	return ReadRow(row, apply)
}

// ReadRow calls apply for the proposals in one row of a metadata file: a
// proposal, an older snapshot, or an entity as OpenAPI v3 returns it.
func ReadRow(value any, apply func(Proposal) error) error {
	row, _ := normalize(value).(map[string]any)
	checked := func(p Proposal) error {
		if _, err := urn.Parse(p.URN); err != nil {
			return fmt.Errorf("%q: %w", p.URN, err)
		}
		if _, object := p.Value.(map[string]any); !object && (p.Change == Upsert || p.Change == Create) {
			return fmt.Errorf("aspect %s of %s is not a JSON object", p.Name, p.URN)
		}
		return apply(p)
	}
	switch {
	case row["entityUrn"] != nil:
		return readProposal(row, checked)
	case row["proposedSnapshot"] != nil:
		return readSnapshot(row["proposedSnapshot"], checked)
	case row["urn"] != nil:
		return readEntity(row, checked)
	case row["bucket"] != nil && row["resource"] != nil:
		return nil // Usage figures, which older connectors put in the same file.
	}
	for _, wrapper := range []string{"entities", "proposals"} {
		if rows, ok := row[wrapper].([]any); ok {
			for _, inner := range rows {
				if err := ReadRow(inner, apply); err != nil {
					return err
				}
			}
			return nil
		}
	}
	return errors.New("not DataHub metadata: a row needs entityUrn, proposedSnapshot or urn")
}

func readProposal(row map[string]any, apply func(Proposal) error) error {
	p := Proposal{URN: text(row["entityUrn"]), Name: text(row["aspectName"])}
	var known bool
	change := text(row["changeType"])
	if p.Change, known = changes[strings.ToUpper(strings.TrimSpace(change))]; !known {
		return fmt.Errorf("changeType %q is none of %s", change, strings.Join(slices.Sorted(maps.Keys(changes))[1:], ", "))
	}
	if p.Change == Delete {
		p.Name = cmp.Or(p.Name, urn.KeyAspect(urn.Type(p.URN)))
		return apply(p)
	}
	wrapper, _ := row["aspect"].(map[string]any)
	p.Value = wrapper["json"]
	if encoded, ok := wrapper["value"].(string); ok {
		if json.Unmarshal([]byte(encoded), &p.Value) != nil {
			return fmt.Errorf("the value of aspect %s of %s is not valid JSON", p.Name, p.URN)
		}
		p.Value = normalize(p.Value)
	}
	if p.Name == "" || p.Value == nil {
		return fmt.Errorf("the proposal for %s needs aspectName, and aspect with json or value", p.URN)
	}
	return apply(p)
}

func readSnapshot(union any, apply func(Proposal) error) error {
	_, member := unionMember(union)
	snapshot, _ := member.(map[string]any)
	entity := text(snapshot["urn"])
	aspects, ok := snapshot["aspects"].([]any)
	if !ok {
		return errors.New("a proposedSnapshot needs urn and aspects")
	}
	if err := apply(keyOf(entity)); err != nil {
		return err
	}
	for _, union := range aspects {
		class, value := unionMember(union)
		if err := apply(Proposal{URN: entity, Name: nameOfClass(class), Value: value}); err != nil {
			return err
		}
	}
	return nil
}

func readEntity(row map[string]any, apply func(Proposal) error) error {
	entity := text(row["urn"])
	if err := apply(keyOf(entity)); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(row)) {
		if name == "urn" || name == "scrollId" {
			continue
		}
		wrapper, _ := row[name].(map[string]any)
		if wrapper["value"] == nil {
			return fmt.Errorf("aspect %s of %s has no value member", name, entity)
		}
		if err := apply(Proposal{URN: entity, Name: name, Value: wrapper["value"]}); err != nil {
			return err
		}
	}
	return nil
}

// keyOf says that an entity exists, whatever aspects follow.
func keyOf(entity string) Proposal {
	return Proposal{URN: entity, Name: urn.KeyAspect(urn.Type(entity)), Change: Create, Value: map[string]any{}}
}

func unionMember(value any) (class string, member any) {
	if union, _ := value.(map[string]any); len(union) == 1 {
		for class, member := range union {
			return class, member
		}
	}
	return "", nil
}

// nameOfClass turns com.linkedin.ml.metadata.MLModelProperties into
// mlModelProperties.
func nameOfClass(class string) string {
	name := class[strings.LastIndexByte(class, '.')+1:]
	initials := min(len(name), 1)
	if strings.HasPrefix(name, "ML") {
		initials = 2
	}
	return strings.ToLower(name[:initials]) + name[initials:]
}

// normalize rewrites what Python's Avro classes wrote into what the server
// stores: no nulls, and no .pegasus2avro in the names of union members.
func normalize(value any) any {
	switch value := value.(type) {
	case []any:
		for _, element := range value {
			normalize(element)
		}
	case map[string]any:
		const avro, stored = "com.linkedin.pegasus2avro.", "com.linkedin."
		for name, member := range value {
			if member == nil {
				delete(value, name)
				continue
			}
			normalize(member)
			if strings.HasPrefix(name, avro) {
				delete(value, name)
				value[stored+name[len(avro):]] = member
			}
		}
	}
	return value
}

func text(value any) string {
	s, _ := value.(string)
	return s
}
