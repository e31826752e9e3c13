// Package mcl turns DataHub's MetadataChangeLog events, in any of their JSON
// encodings, into observations of the aspects in which a change can show.
//
// Its errors quote no value from an event.
package mcl

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/aspect"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/metadata"
	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/base/lazy"
)

// ErrNotEvent means that something does not even look like an event.
var ErrNotEvent = errors.New("not a MetadataChangeLog event: it has no entityUrn, changeType or aspectName")

// An Event is what one record of the log says.
type Event struct {
	// At is zero if the record has no time.
	At time.Time
	// Touched are the entities of which a cached copy is now out of date.
	Touched []string
	// Observation is nil if the record can hold no change.
	Observation *change.Observation
	// Rebuild is nil unless the record reports a write to a dataset's rows.
	Rebuild *catalog.Rebuild
	// Entity is what the record is about. Former is what that was built from until At, if it has lost any of it.
	Entity string
	Former []string
}

type object = map[string]any

var aspectName = lazy.Regexp(`^[\w.-]+$`)

// Decode reads one event.
func Decode(data []byte) (Event, error) {
	var value any
	if json.Unmarshal(data, &value) != nil {
		return Event{}, notJSON(data)
	}
	record, _ := plain(value).(object)
	entity := text(record["entityUrn"])
	name := text(record["aspectName"])
	action := strings.ToUpper(strings.TrimSpace(text(record["changeType"])))
	if entity == "" && name == "" && action == "" {
		return Event{}, ErrNotEvent
	}
	event := Event{At: cmp.Or(timeAt(record, "created", "time"), timeAt(record, "systemMetadata", "aspectModified", "time"),
		timeAt(record, "auditHeader", "time"))}
	if _, err := checkURN(entity); err != nil {
		return event, fmt.Errorf("entityUrn: %w", err)
	}
	if !slices.Contains([]string{"UPSERT", "CREATE", "CREATE_ENTITY", "UPDATE", "PATCH", "DELETE", "RESTATE"}, action) {
		return event, errors.New("changeType is none of UPSERT, CREATE, CREATE_ENTITY, UPDATE, PATCH, DELETE and RESTATE")
	}
	if action == "RESTATE" || ignored(entity) {
		return event, nil
	}
	if !aspectName.MatchString(name) && (name != "" || action != "DELETE") {
		return event, errors.New("aspectName is missing, or is not a name such as schemaMetadata")
	}
	if name == metadata.Operation && action != "DELETE" && urn.Type(entity) == "dataset" {
		var err error
		event.Rebuild, err = rebuildOf(unpack(record["aspect"]), entity)
		return event, err
	}
	event.Touched = touched(record, entity, name)
	event.Entity, event.Former = entity, formerUpstream(record, entity, name, action == "DELETE")
	if name == metadata.AssertionInfo && action != "DELETE" && urn.Type(entity) == "assertion" {
		// It has no time, and so is taken before the runs that come with it.
		value, _ := valueOf(record, "aspect", entity, name)
		event.Observation = &change.Observation{Entity: entity, Aspect: AssertionAspect, Source: change.Defined, Scope: metadata.ParseScope(entity, value)}
		return event, nil
	}
	o, err := observe(record, entity, name, action == "DELETE")
	if o == nil || err != nil {
		return event, err
	}
	if o.Source == change.Logged {
		o.Version = number(at(record, "systemMetadata", "version"))
		o.BeforeAt = cmp.Or(timeAt(record, "previousSystemMetadata", "aspectModified", "time"), timeAt(record, "previousSystemMetadata", "lastObserved"))
		if action == "DELETE" {
			o.Version = 0 // It is that of the value which was deleted.
		}
		// A row of a catalog file has this time too, but no previous value.
		if o.Before != nil {
			event.At = cmp.Or(event.At, timeAt(record, "systemMetadata", "lastObserved"))
		}
	}
	o.At = cmp.Or(o.At, event.At)
	if o.At.IsZero() {
		return event, errors.New("created.time is not a time in milliseconds; for catalog files, use changes diff")
	}
	if err := change.CheckTime(o.At); err != nil {
		return event, err
	}
	event.Observation = o
	return event, nil
}

func notJSON(data []byte) error {
	err := errors.New("not valid JSON: it is cut short or damaged, repeats a name, or is not UTF-8")
	if !strings.Contains(string(data), `"entityUrn"`) {
		return fmt.Errorf("%w (%w)", err, ErrNotEvent)
	}
	return err
}

func observe(record object, entity, name string, deleted bool) (*change.Observation, error) {
	if deleted && (name == "" || name == urn.KeyAspect(urn.Type(entity))) {
		return gone(entity), nil
	}
	retired := name == "status" && urn.Type(entity) == "assertion"
	if !retired && !slices.Contains(Aspects(entity), name) {
		return nil, nil
	}
	o := &change.Observation{Entity: entity, Aspect: name, Source: change.Logged}
	if !deleted {
		value, err := valueOf(record, "aspect", entity, name)
		if err != nil {
			return nil, err
		}
		if name == AssertionAspect {
			run, conclusive, err := Run(entity, value)
			if !conclusive {
				return nil, err
			}
			return &run, nil
		}
		if o.After, err = Reduce(entity, name, value); err != nil {
			return nil, err
		}
	}
	switch {
	case retired && slices.ContainsFunc(o.After.Marks, func(m change.Mark) bool { return m.Kind == change.AssetRemoved }):
		return gone(entity), nil
	case retired, name == AssertionAspect:
		return nil, nil
	case record["previousAspectValue"] == nil:
		return o, nil
	}
	value, err := valueOf(record, "previousAspectValue", entity, name)
	if err != nil {
		return nil, err
	}
	before, err := Reduce(entity, name, value)
	if err != nil {
		return nil, fmt.Errorf("previousAspectValue: %w", err)
	}
	o.Before = &before
	return o, nil
}

// gone observes a deletion. Its event has none of the entity's aspects, so what
// an incident or an assertion had caused is known only from the track.
func gone(entity string) *change.Observation {
	o, matters := Deleted(entity)
	if !matters {
		return nil
	}
	o.Source = change.Logged
	if o.Before == nil {
		o.Source = change.Sampled
	}
	return &o
}

// touched lists the entity and the far ends of the edges that it had or has.
func touched(record object, entity, name string) []string {
	entities, kind := []string{entity}, urn.Type(entity)
	if slices.Contains(aspect.WithEdges(kind), name) {
		for _, member := range []string{"aspect", "previousAspectValue"} {
			for _, edge := range aspect.Edges(kind, name, unpack(record[member])) {
				entities = append(entities, edge.Target)
			}
		}
	}
	return entities
}

// formerUpstream returns the parents that an aspect had, or nil if it still has them all.
func formerUpstream(record object, entity, name string, deleted bool) []string {
	kind := urn.Type(entity)
	parents := func(member string) (urns []string) {
		for _, edge := range aspect.Edges(kind, name, unpack(record[member])) {
			if edge.Role == catalog.Upstream {
				urns = append(urns, edge.Target)
			}
		}
		return slices.Compact(slices.Sorted(slices.Values(urns)))
	}
	if !slices.Contains(aspect.WithEdges(kind), name) {
		return nil
	}
	was, is := parents("previousAspectValue"), parents("aspect")
	if deleted || slices.ContainsFunc(was, func(parent string) bool { return !slices.Contains(is, parent) }) {
		return was
	}
	return nil
}

// valueOf returns an aspect in the form that DataHub stores.
func valueOf(record object, member, entity, name string) (stored []byte, err error) {
	value := unpack(record[member])
	if _, ok := value.(object); !ok {
		return nil, fmt.Errorf("%s does not hold a JSON object", member)
	}
	err = aspect.ReadRow(object{"entityUrn": entity, "aspectName": name, "aspect": object{"json": value}}, func(p aspect.Proposal) (err error) {
		stored, err = json.Marshal(p.Value)
		return err
	})
	return stored, err
}

// unpack returns what a GenericAspect holds, or nil.
func unpack(generic any) any {
	if kind := text(at(generic, "contentType")); strings.Contains(kind, "patch") {
		return nil
	}
	value := at(generic, "value")
	if value == nil {
		value = at(generic, "json")
	}
	encoded, isText := value.(string)
	if !isText {
		return value
	}
	var decoded any
	// A broken character in a description must not hide a dropped column.
	if json.Unmarshal(bytesOf(encoded), &decoded, jsontext.AllowInvalidUTF8(true)) != nil {
		return nil
	}
	return decoded
}

// bytesOf undoes the ways of putting bytes in JSON: one character for each, as
// Avro and Rest.li do, the text that they spell, or Base64.
func bytesOf(encoded string) []byte {
	if raw, err := base64.StdEncoding.DecodeString(encoded); err == nil {
		return raw
	}
	raw := make([]byte, 0, len(encoded))
	for _, r := range encoded {
		if r > 0xff {
			return []byte(encoded)
		}
		raw = append(raw, byte(r))
	}
	if !utf8.Valid(raw) {
		return []byte(encoded)
	}
	return raw
}

// plain takes off the name of a union's branch, in which Avro wraps a value.
// Namespaces differ between versions, so it goes by shape.
func plain(value any) any {
	if union, _ := value.(object); len(union) == 1 {
		for branch, member := range union {
			if branch == "string" || branch == "long" || branch == "int" || branch == "bytes" || strings.Contains(branch, ".") ||
				branch != "" && 'A' <= branch[0] && branch[0] <= 'Z' {
				return member
			}
		}
	}
	return value
}

func at(value any, path ...string) any {
	for _, name := range path {
		record, _ := plain(value).(object)
		value = record[name]
	}
	return plain(value)
}

func text(value any) string {
	s, _ := plain(value).(string)
	return s
}

// number reads a whole number, which some writers quote, or returns 0.
func number(value any) int64 {
	if n, ok := value.(float64); ok && n > 0 && n < 1<<53 {
		return int64(n)
	}
	n, _ := strconv.ParseUint(text(value), 10, 53)
	return int64(n)
}

func timeAt(record object, path ...string) time.Time { return aspect.Time(number(at(record, path...))) }
