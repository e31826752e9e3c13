// Package sources opens the values of --catalog, of whatever kinds, as one catalog.
package sources

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/database"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/metadata"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/dbt"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/openlineage"
	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
)

// Open reads all the sources and combines them. If one cannot be read or is empty there is no
// snapshot at all, since its tables would look deleted: every error is an outage. None holds a password.
func Open(ctx context.Context, settings catalog.Settings, values ...string) (*catalog.Snapshot, error) {
	snapshot, _, err := openParts(ctx, settings, values)
	return snapshot, err
}

// A part is a source that has been read. Only DataHub's has aspects.
type part struct {
	source
	*catalog.Snapshot
	aspects metadata.Aspects
}

func openParts(ctx context.Context, settings catalog.Settings, values []string) (*catalog.Snapshot, []part, error) {
	var all []source
	for _, value := range values {
		s, err := identify(value)
		if err != nil {
			return nil, nil, outage(Name(value), err)
		}
		// The files of these kinds are one history, in which a later one can amend an earlier one.
		i := slices.IndexFunc(all, func(other source) bool { return other.kind == s.kind })
		if i >= 0 && (s.kind == DataHub || s.kind == OpenLineage) {
			all[i].value, all[i].files = all[i].value+", "+value, append(all[i].files, s.files...)
			continue
		}
		all = append(all, s)
	}
	slices.SortStableFunc(all, func(a, b source) int { return cmp.Compare(a.kind, b.kind) })
	var parts []part
	var combined []catalog.Part
	for _, s := range all {
		p := part{source: s}
		var err error
		if s.kind == DataHub {
			p.Snapshot, p.aspects, err = metadata.Read(s.files...)
		} else {
			p.Snapshot, err = s.read(ctx, settings)
		}
		if err != nil {
			return nil, nil, outage(Name(s.value), err)
		}
		if s.isEmpty(p.Snapshot) {
			return nil, nil, outage(Name(s.value), ErrEmpty)
		}
		parts = append(parts, p)
		combined = append(combined, catalog.Part{Snapshot: p.Snapshot, OwnURNs: s.kind == DataHub})
	}
	return catalog.Combine(settings, combined...), parts, nil
}

func outage(name string, err error) error {
	// Most readers name the file themselves.
	if strings.HasPrefix(err.Error(), name) {
		return fmt.Errorf("cannot load the catalog: %w", err)
	}
	return fmt.Errorf("cannot load the catalog: %s: %w", name, err)
}

// isEmpty asks for a table, except of DataHub, which can describe only models or dashboards.
func (s source) isEmpty(snapshot *catalog.Snapshot) bool {
	return !slices.ContainsFunc(snapshot.URNs(), func(entity string) bool {
		return s.kind == DataHub || snapshot.Asset(entity).Type == "dataset"
	})
}

func (s source) read(ctx context.Context, settings catalog.Settings) (*catalog.Snapshot, error) {
	switch s.kind {
	case DatabaseURL:
		return database.ReadURL(ctx, s.value, settings)
	case SQLite:
		return database.ReadSQLite(ctx, s.files[0], settings)
	case DbtManifest:
		return dbt.Read(s.files[0], settings)
	case ColumnsCSV:
		snapshot, err := database.ReadCSV(s.files[0], settings)
		if errors.Is(err, database.ErrNoHeader) {
			return nil, ErrUnknownKind
		}
		return snapshot, err
	case OpenLineage:
		var log openlineage.Log
		err := s.addEvents(&log)
		return log.Snapshot(settings), err
	}
	return nil, errors.New("it holds the results of a dbt run, and is no catalog; give the target folder or manifest.json")
}

func (s source) addEvents(log *openlineage.Log) error {
	for _, file := range s.files {
		if err := log.AddFile(file); err != nil {
			return err
		}
	}
	return nil
}

// Names is [Name] for a list.
func Names(values []string) string {
	names := make([]string, len(values))
	for i, value := range values {
		names[i] = Name(value)
	}
	return strings.Join(names, ", ")
}
