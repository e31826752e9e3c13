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
	Location `yaml:",inline"`
	// Systems overrides Location by the value of db.system.name.
	Systems map[string]Location `yaml:"systems,omitempty"`
	// Environments maps a run's deployment environment to DataHub's.
	Environments map[string]string `yaml:"environments,omitempty"`
	// Tables maps names, as SQL spells them or with the database in front, to
	// the URNs of datasets.
	Tables map[string]string `yaml:"tables,omitempty"`
	// ExactNames never lists the catalog's datasets, and so finds only those
	// whose whole name follows from the span and these settings.
	ExactNames bool `yaml:"exact_names,omitempty"`
	// CacheTTL is for [Live].
	CacheTTL time.Duration `yaml:"cache_ttl,omitempty"`
}

// A Location says where in the catalog a database's tables are.
type Location struct {
	Platform string `yaml:"platform,omitempty"`
	// Instance is the platform instance, or "none" for datasets without one.
	Instance string `yaml:"instance,omitempty"`
	// Environment is DataHub's, such as PROD.
	Environment string `yaml:"environment,omitempty"`
	// Database and Schema apply when neither the SQL nor the span gives them.
	Database string `yaml:"database,omitempty"`
	Schema   string `yaml:"schema,omitempty"`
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
