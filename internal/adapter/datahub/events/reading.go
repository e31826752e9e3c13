package events

import (
	"fmt"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/mcl"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/metadata"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
)

// Reading reduces the aspects in catalog files to the states that their events would give.
func Reading(entities metadata.Aspects) (feed.Reading, error) {
	reading := feed.Reading{}
	for entity, aspects := range entities {
		deletion, matters := mcl.Deleted(entity)
		if !matters {
			continue
		}
		entry := &feed.Entry{Authority: feed.Files, States: map[string]change.State{}}
		if deletion.Before != nil {
			entry.KeyAspect = deletion.Aspect
		}
		for _, name := range mcl.Aspects(entity) {
			if err := addAspect(entry, entity, name, aspects); err != nil {
				return nil, fmt.Errorf("%s: %w", entity, err)
			}
		}
		if info, present := aspects[metadata.AssertionInfo]; present {
			entry.Scope = metadata.ParseScope(entity, info.Value)
		}
		entry.Rebuild = mcl.Rebuild(entity, aspects[metadata.Operation].Value)
		reading[entity] = entry
	}
	return reading, nil
}

func addAspect(entry *feed.Entry, entity, name string, aspects map[string]datahub.Aspect) error {
	stored, present := aspects[name]
	if name == mcl.SchemaAspect {
		// In DataHub, a schema that is missing has been deleted.
		entry.Schema, entry.SchemaAspect = new(change.State), name
	}
	if name == mcl.ViewAspect {
		entry.CodeAspect = name // Its outline tells which columns a change touches.
		return nil
	}
	if !present {
		return nil
	}
	if name == mcl.AssertionAspect {
		run, conclusive, err := mcl.Run(entity, stored.Value)
		if conclusive {
			entry.Run = &feed.Run{At: run.At, State: run.After}
		}
		return err
	}
	state, err := mcl.Reduce(entity, name, stored.Value)
	if name == mcl.SchemaAspect {
		entry.Schema = &state
	} else {
		entry.States[name] = state
	}
	return err
}
