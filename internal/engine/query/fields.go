package query

import (
	"context"
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/base/nearest"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// CheckFields returns an [InputError], with the nearest names, for a field that the
// asset's schema lacks and that no run has used. Where there is no schema, any name
// may be that of a column, and none is refused. The asset is a URN.
func (s *Service) CheckFields(ctx context.Context, asset string, fields ...string) error {
	schema := s.schemaOf(ctx, asset)
	if schema == nil {
		return nil
	}
	var paths []string
	for _, field := range schema.Fields {
		paths = append(paths, field.Path)
	}
	for _, field := range fields {
		field = urn.ParseFieldPath(field).V1
		if field == "" || slices.ContainsFunc(paths, func(path string) bool { return overlap(path, field) }) {
			continue
		}
		used, err := s.usedField(ctx, asset, field)
		if err != nil {
			return err
		}
		if !used {
			return BadInput("neither the catalog nor the ledger knows the field %.200q of %.200q%s", field, ShortName(asset), nearest.Hint(field, paths))
		}
	}
	return nil
}

// Columns returns those that the catalog gives for an asset in time, if any.
func (s *Service) Columns(ctx context.Context, asset string) []string {
	if schema := s.schemaOf(ctx, asset); schema != nil {
		return schema.Columns
	}
	return nil
}

// schemaOf returns nil unless the catalog gives the asset's fields in time.
func (s *Service) schemaOf(ctx context.Context, asset string) *catalog.Schema {
	if s.Catalog == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, CatalogTimeout)
	defer cancel()
	schema, _ := s.Catalog.Schema(ctx, asset) // Whoever walks the lineage reports an outage.
	if schema == nil || len(schema.Fields) == 0 {
		return nil
	}
	return schema
}

// overlap reports whether two paths are the same field, or one is a part of the other.
func overlap(a, b string) bool {
	a = strings.ToLower(a) + "."
	b = strings.ToLower(b) + "."
	return strings.HasPrefix(a, b) || strings.HasPrefix(b, a)
}

// unseenFields warns of each field that no run has used, if no schema could confirm it.
func (s *Service) unseenFields(ctx context.Context, asset string, fields []string) (warnings []string, err error) {
	if len(fields) == 0 || s.schemaOf(ctx, asset) != nil {
		return nil, nil
	}
	for _, field := range fields {
		used, err := s.usedField(ctx, asset, urn.ParseFieldPath(field).V1)
		if err != nil {
			return nil, err
		}
		if !used {
			warnings = append(warnings, "no schema has the field "+field+" and no run has named it, so check its spelling")
		}
	}
	return warnings, nil
}

// usedField reports whether a run that read the asset has named a field.
func (s *Service) usedField(ctx context.Context, asset, field string) (bool, error) {
	digest := ""
	if key, err := s.Files.ReadCommitmentKey(); err == nil {
		digest = key.Column(usage.ColumnName(field))
	}
	// Runs from before the catalog came have the table's name and no URN.
	for _, filter := range []ledger.Filter{{Asset: asset}, {Unresolved: usage.Key(urn.Encode(ShortName(asset)))}} {
		filter.Column, filter.ColumnKey, filter.Limit = field, digest, 1
		for _, err := range s.Ledger.Records(ctx, filter) {
			return err == nil, err
		}
	}
	return false, nil
}
