package catalog

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
)

// Settings tell a [Resolver] what spans do not. The zero value is usable.
type Settings struct {
	// Location applies to every database, except that its Platform is only for
	// SQL that names no database system.
	Location     `yaml:",inline"`
	Systems      map[string]Location `yaml:"systems,omitempty" help:"the five settings above, by the value of db.system.name"`
	Environments map[string]string   `yaml:"environments,omitempty" help:"DataHub's environment for each deployment environment of a run"`
	Tables       map[string]string   `yaml:"tables,omitempty" help:"the URN of each table, by its name as SQL spells it or with the database in front"`
	SourceTables []string            `yaml:"source_tables,omitempty" help:"the tables that are built from no other, by their whole names, in which * matches anything"`
	ExactNames   bool                `yaml:"exact_names,omitempty" help:"never list the catalog's datasets, and so find only those whose whole name is known"`
	CacheTTL     time.Duration       `yaml:"cache_ttl,omitempty" help:"how long a server's answers are kept; 1m unless given"`
}

// A Location says where in the catalog a database's tables are.
type Location struct {
	Platform    string `yaml:"platform,omitempty" help:"the platform of SQL that names no database system"`
	Instance    string `yaml:"instance,omitempty" help:"the platform instance, or none for datasets without one"`
	Environment string `yaml:"environment,omitempty" help:"DataHub's environment, such as PROD"`
	Database    string `yaml:"database,omitempty" help:"the database, where neither the SQL nor the span gives one"`
	Schema      string `yaml:"schema,omitempty" help:"the schema, where neither the SQL nor the span gives one"`
}

const noInstance = "none"

// normalized checks the settings, and returns them with keys in lower case and
// environments in upper case.
func (s Settings) normalized() (Settings, error) {
	if s.CacheTTL < 0 {
		return s, fmt.Errorf("catalog.cache_ttl cannot be negative")
	}
	var err error
	if s.Location, err = s.Location.normalized("catalog"); err != nil {
		return s, err
	}
	if s.Systems, err = normalizeMap("catalog.systems", s.Systems, Location.normalized); err != nil {
		return s, err
	}
	if s.Environments, err = normalizeMap("catalog.environments", s.Environments, normalizeEnvironment); err != nil {
		return s, err
	}
	s.Tables, err = normalizeMap("catalog.tables", s.Tables, func(dataset, setting string) (string, error) {
		if _, ok := urn.ParseDataset(dataset); !ok {
			return "", fmt.Errorf("%s must be a dataset's URN, such as urn:li:dataset:(urn:li:dataPlatform:postgres,shop.public.orders,PROD)", setting)
		}
		return dataset, nil
	})
	return s, err
}

func (l Location) normalized(setting string) (_ Location, err error) {
	l.Platform = strings.TrimPrefix(l.Platform, "urn:li:dataPlatform:")
	if l.Environment != "" {
		l.Environment, err = normalizeEnvironment(l.Environment, setting+".environment")
	}
	return l, err
}

func normalizeEnvironment(name, setting string) (string, error) {
	if !slices.Contains(urn.Environments(), strings.ToUpper(name)) {
		return "", fmt.Errorf("%s is %q, and must be one of DataHub's: %s", setting, name, strings.Join(urn.Environments(), ", "))
	}
	return strings.ToUpper(name), nil
}

func normalizeMap[V any](setting string, m map[string]V, normalize func(V, string) (V, error)) (map[string]V, error) {
	normalized := make(map[string]V, len(m))
	for key, value := range m {
		if _, repeated := normalized[strings.ToLower(key)]; repeated {
			return nil, fmt.Errorf("%s has %q twice, in different letter case; keep one", setting, strings.ToLower(key))
		}
		var err error
		if normalized[strings.ToLower(key)], err = normalize(value, setting+"."+key); err != nil {
			return nil, err
		}
	}
	return normalized, nil
}

// locate combines the settings with what a span says. An empty field is unknown.
func (s Settings) locate(t Table) Location {
	system := strings.ToLower(t.System)
	own := s.Systems[system]
	platform, renamed := platformOfSystem[system]
	if !renamed {
		platform = system
	}
	database, schema := splitNamespace(platform, t.Database)
	return Location{
		Platform:    cmp.Or(own.Platform, platform, s.Platform),
		Instance:    cmp.Or(own.Instance, s.Instance),
		Environment: cmp.Or(own.Environment, s.Environments[strings.ToLower(t.Environment)], s.Environment),
		Database:    cmp.Or(database, own.Database, s.Database),
		Schema:      cmp.Or(schema, own.Schema, s.Schema),
	}
}
