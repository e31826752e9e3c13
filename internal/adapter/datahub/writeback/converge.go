// Package writeback changes aspects in DataHub that others write too, and counts a
// change as made only when it has been read back.
package writeback

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
)

const (
	entitiesPerWrite = 100
	// maxRounds bounds how often another writer can get in between a read and a write.
	maxRounds = 4
)

// An Object is an aspect, or a part of one. Members that are not ours stay as
// they were read.
type Object map[string]jsontext.Value

// Get leaves value as it is if the member is absent or of another type.
func (o Object) Get(name string, value any) { _ = json.Unmarshal(o[name], value) }

// Text returns a member that is a string.
func (o Object) Text(name string) (text string) {
	o.Get(name, &text)
	return text
}

// List returns a member that is a list of objects.
func (o Object) List(name string) (list []Object) {
	o.Get(name, &list)
	return list
}

// ObjectOf returns an object with some members.
func ObjectOf(members map[string]any) Object {
	o := Object{}
	o.SetAll(members)
	return o
}

// SetAll reports whether any of the members had another value.
func (o Object) SetAll(members map[string]any) (changed bool) {
	for name, value := range members {
		changed = o.Set(name, value) || changed
	}
	return changed
}

// Set reports whether the member had another value.
func (o Object) Set(name string, value any) bool {
	encoded, _ := json.Marshal(value, jsontext.AllowInvalidUTF8(true)) // Only plain values come here.
	wanted := jsontext.Value(encoded)
	current := o[name].Clone()
	if wanted.Canonicalize() == nil && current.Canonicalize() == nil && string(wanted) == string(current) {
		return false
	}
	o[name] = wanted
	return true
}

// Converge reads one aspect of entities, writes those that edit changes on the
// condition that nobody else did meanwhile, and reads again. Only a read that
// leaves nothing to edit is a success. An absent aspect is an empty object.
func Converge(ctx context.Context, client *datahub.Client, aspect string, urns []string, edit func(urn string, value Object) bool) error {
	return converge(ctx, client, aspect, urns, true, edit)
}

// Amend is [Converge] for entities that are not ours. It passes over one that DataHub
// lacks, which a write would create. It stands in for PATCH, which the web application's
// proxy does not pass on, and which some versions get wrong.
func Amend(ctx context.Context, client *datahub.Client, aspect string, urns []string, edit func(urn string, value Object) bool) error {
	return converge(ctx, client, aspect, urns, false, edit)
}

// ErrDropped means that DataHub accepted a write and did not store it.
var ErrDropped = errors.New("did not read back as written; check DataHub's version and its log")

func converge(ctx context.Context, client *datahub.Client, aspect string, urns []string, create bool, edit func(string, Object) bool) error {
	var failure error
	for round := 0; ; round++ {
		current, err := client.Get(ctx, urns, aspect)
		if err != nil {
			return err
		}
		var writes []datahub.Entity
		var open []string
		for _, urn := range urns {
			if entity, found := current[urn]; !create && (!found || entity.Removed()) {
				continue
			}
			stored, exists := current[urn].Aspects[aspect]
			value := Object{}
			if !exists {
				stored.Version = datahub.VersionAbsent
			} else if err := json.Unmarshal(stored.Value, &value); err != nil || value == nil {
				return fmt.Errorf("DataHub holds %s of %s in a form that cannot be read", aspect, urn)
			}
			if edit(urn, value) {
				if stored.Value, err = json.Marshal(value, json.Deterministic(true)); err != nil {
					return err
				}
				writes = append(writes, datahub.Entity{URN: urn, Aspects: map[string]datahub.Aspect{aspect: stored}})
				open = append(open, urn)
			}
		}
		switch {
		case open == nil:
			return nil
		case round > 0 && failure == nil:
			return fmt.Errorf("DataHub accepted the write, but %s of %s %w", aspect, open[0], ErrDropped)
		case failure != nil && (round == maxRounds || !lostRace(failure)):
			return failure
		}
		urns, failure = open, nil
		for batch := range slices.Chunk(writes, entitiesPerWrite) {
			if err := client.Write(ctx, batch...); err != nil {
				failure = err
				if !lostRace(err) {
					break
				}
			}
		}
	}
}

func lostRace(err error) bool {
	var failed *datahub.Error
	return errors.As(err, &failed) && failed.Status == http.StatusPreconditionFailed
}
