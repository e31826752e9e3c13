package datahubtest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"regexp"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// The stand-in reads URNs, files and patches with code of its own, so that it cannot share a
// mistake with the product.

var urnForm = regexp.MustCompile(`(?s)^urn:li:([a-zA-Z0-9]+):(.+)$`)

// typeOf returns "" for what is no URN.
func typeOf(entity string) string {
	fields := strings.SplitN(entity, ":", 4)
	if len(fields) < 4 || fields[0] != "urn" || fields[1] != "li" {
		return ""
	}
	return fields[2]
}

// keyOf returns the parts of a URN's key, or nil if DataHub would refuse the URN.
func keyOf(entity string) []string {
	match := urnForm.FindStringSubmatch(entity)
	switch {
	case match == nil, strings.TrimSpace(entity) != entity, strings.Contains(entity, "␟"):
		return nil
	case match[1] != "schemaField" && len(url.QueryEscape(entity)) > 512:
		return nil
	}
	parts := tuple(match[2])
	if names := keyFields[match[1]]; len(names) > 1 && len(parts) != len(names) {
		return nil
	}
	return parts
}

func tuple(key string) (parts []string) {
	if key[0] != '(' {
		return []string{key}
	}
	if !strings.HasSuffix(key, ")") {
		return nil
	}
	open := 0
	for piece := range strings.SplitSeq(key[1:len(key)-1], ",") {
		if open > 0 {
			parts[len(parts)-1] += "," + piece
		} else {
			parts = append(parts, piece)
		}
		open += strings.Count(piece, "(") - strings.Count(piece, ")")
	}
	if open != 0 {
		return nil
	}
	return parts
}

// stringsAt returns the strings at a dotted path, through all the arrays on the way.
func stringsAt(value any, path string) (found []string) {
	level := elements(value)
	for name := range strings.SplitSeq(path, ".") {
		var next []any
		for _, node := range level {
			next = append(next, elements(valueAt(node, name))...)
		}
		level = next
	}
	for _, node := range level {
		if text, isText := node.(string); isText {
			found = append(found, text)
		}
	}
	return found
}

func elements(value any) []any {
	if list, isList := value.([]any); isList {
		return list
	}
	return []any{value}
}

// The types of change, as DataHub names them.
const (
	upsert = "UPSERT"
	create = "CREATE"
	patch  = "PATCH"
	remove = "DELETE"
)

// A proposal is one change to one aspect.
type proposal struct {
	entity, aspect, change string
	value                  any
	headers                object
}

// readProposals reads a file as DataHub's file sink writes it.
func readProposals(path string) (proposals []proposal, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	decoder := jsontext.NewDecoder(bytes.NewReader(data))
	for {
		var rows any
		err := json.UnmarshalDecode(decoder, &rows)
		if errors.Is(err, io.EOF) {
			return proposals, nil
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		for _, row := range elements(rows) {
			found, err := proposalsIn(row)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", path, err)
			}
			proposals = append(proposals, found...)
		}
	}
}

// proposalsIn reads a MetadataChangeProposal, or an older snapshot.
func proposalsIn(row any) (proposals []proposal, err error) {
	if snapshots, isSnapshot := valueAt(row, "proposedSnapshot").(object); isSnapshot {
		for _, snapshot := range snapshots {
			entity := textAt(snapshot, "urn")
			proposals = append(proposals, proposal{entity: entity, aspect: keyAspect(entity), change: upsert, value: object{}})
			for _, union := range listAt(snapshot, "aspects") {
				for class, value := range union.(object) {
					proposals = append(proposals, proposal{entity: entity, aspect: aspectOfClass(class), change: upsert, value: asStored(value)})
				}
			}
		}
		return proposals, nil
	}
	p := proposal{entity: textAt(row, "entityUrn"), aspect: textAt(row, "aspectName"), change: textAt(row, "changeType"), value: valueAt(row, "aspect", "json")}
	if p.entity == "" || p.aspect == "" {
		return nil, errors.New("a proposal needs entityUrn and aspectName")
	}
	if encoded := textAt(row, "aspect", "value"); encoded != "" {
		err = json.Unmarshal([]byte(encoded), &p.value)
	}
	p.value = asStored(p.value)
	p.headers, _ = valueAt(row, "headers").(object)
	return []proposal{p}, err
}

// aspectOfClass lowers the capitals that start a class's name, up to that of its second word.
func aspectOfClass(class string) string {
	name := class[strings.LastIndex(class, ".")+1:]
	capitals := max(strings.IndexFunc(name, unicode.IsLower)-1, 1)
	return strings.ToLower(name[:capitals]) + name[capitals:]
}

// asStored returns what the server keeps of a value that Python's Avro classes wrote.
func asStored(value any) any {
	switch value := value.(type) {
	case object:
		kept := object{}
		for name, member := range value {
			if member != nil {
				kept[strings.Replace(name, avroNamespace, "com.linkedin.", 1)] = asStored(member)
			}
		}
		return kept
	case []any:
		kept := make([]any, len(value))
		for i, element := range value {
			kept[i] = asStored(element)
		}
		return kept
	}
	return value
}
