package events

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/mcl"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/metadata"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
)

// A snapshot is a catalog file's aspects, by URN and name.
type snapshot struct {
	path     string
	entities map[string]map[string]datahub.Aspect
}

// state returns nil for an aspect that the file lacks.
func (s snapshot) state(entity, name string) (*change.State, error) {
	stored, present := s.entities[entity][name]
	if !present {
		return nil, nil
	}
	state, err := mcl.Reduce(entity, name, stored.Value)
	if err != nil {
		return nil, fmt.Errorf("%s: %s: %w", s.path, entity, err)
	}
	return &state, nil
}

// Compare returns the events that would turn one catalog file into another, as
// if they had happened at a given time. Each file is a whole catalog, so what the
// new one lacks has been deleted.
func Compare(oldPath, newPath string, at time.Time) (*feed.Delivery, error) {
	old, next := snapshot{path: oldPath}, snapshot{path: newPath}
	var err error
	if old.entities, err = metadata.LoadAspects(oldPath); err != nil {
		return nil, err
	}
	if next.entities, err = metadata.LoadAspects(newPath); err != nil {
		return nil, err
	}
	if len(next.entities) == 0 && len(old.entities) > 0 {
		return nil, fmt.Errorf("%s holds no entity, which would mean that all were deleted; check the ingestion that wrote it", newPath)
	}
	entities := slices.AppendSeq(slices.Collect(maps.Keys(old.entities)), maps.Keys(next.entities))
	slices.Sort(entities)
	d := &feed.Delivery{Until: at}
	for _, entity := range slices.Compact(entities) {
		observations, err := compareEntity(old, next, entity)
		if err != nil {
			return nil, err
		}
		for _, o := range observations {
			if o.Source == "" {
				o.Source, o.At = change.Compared, at
			}
			d.Observations = append(d.Observations, o)
			d.Touched = append(d.Touched, entity)
		}
	}
	return d, nil
}

func compareEntity(old, next snapshot, entity string) (observations []change.Observation, err error) {
	deletion, matters := mcl.Deleted(entity)
	exists, existed := next.entities[entity] != nil, old.entities[entity] != nil
	switch {
	case !matters:
		return nil, nil
	case deletion.Before != nil && !exists:
		return []change.Observation{deletion}, nil
	case deletion.Before != nil && !existed:
		// So that it can be deleted again.
		observations = append(observations, change.Observation{Entity: entity, Aspect: deletion.Aspect})
	}
	for _, name := range mcl.Aspects(entity) {
		if name == mcl.AssertionAspect {
			return compareRuns(old, next, entity)
		}
		o := change.Observation{Entity: entity, Aspect: name}
		if o.Before, err = old.state(entity, name); err != nil {
			return nil, err
		}
		after, err := next.state(entity, name)
		if err != nil {
			return nil, err
		}
		if after != nil {
			o.After = *after
		}
		if o.Before == nil && after != nil || o.Before != nil && !o.Before.Equal(o.After) {
			observations = append(observations, o)
		}
	}
	return observations, nil
}

// compareRuns observes an assertion's latest run, which has a time of its own,
// unless its result is the one that the old file had.
func compareRuns(old, next snapshot, assertion string) ([]change.Observation, error) {
	before, err := old.state(assertion, mcl.AssertionAspect)
	stored, present := next.entities[assertion][mcl.AssertionAspect]
	if err != nil || !present {
		return nil, err
	}
	run, conclusive, err := mcl.Run(assertion, stored.Value)
	if err != nil {
		return nil, fmt.Errorf("%s: %s: %w", next.path, assertion, err)
	}
	if !conclusive || before != nil && before.Equal(run.After) {
		return nil, nil
	}
	return []change.Observation{run}, nil
}
