package openlineage

import (
	"cmp"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
)

var platformOfScheme = map[string]string{
	"awsathena": "athena", "arn": "glue", "gs": "gcs", "s3a": "s3", "s3n": "s3", "wasbs": "abs", "abfss": "abs", "sqlserver": "mssql",
}

// A namer gives datasets their URNs.
type namer struct {
	settings catalog.Settings
	// tables holds the table that a folder stores, as Spark names a table by its folder.
	tables map[name]name
}

func (l *Log) namer(settings catalog.Settings) namer {
	n := namer{settings, map[name]name{}}
	for _, e := range l.events {
		for _, d := range e.datasets() {
			for _, link := range d.Facets.Symlinks.Identifiers {
				if strings.EqualFold(link.Type, "table") && link.Name != "" && link.Namespace != "" {
					n.tables[d.name] = link.name
				}
			}
		}
	}
	return n
}

// urn leaves out a database's host, as DataHub does, and keeps a bucket.
func (n namer) urn(d name) string {
	d = cmp.Or(n.tables[d], d)
	scheme, authority, _ := strings.Cut(d.Namespace, ":")
	platform := urn.Encode(cmp.Or(platformOfScheme[strings.ToLower(scheme)], catalog.PlatformOf(scheme)))
	switch platform {
	case "s3", "gcs", "abs":
		return n.settings.Dataset(platform, strings.Trim(authority, "/")+"/"+strings.TrimPrefix(d.Name, "/"))
	case "glue":
		return n.settings.Dataset(platform, strings.Split(strings.TrimPrefix(d.Name, "table/"), "/")...)
	case "athena", "sqlite":
		return n.settings.Dataset(platform, strings.Split(d.Name, ".")...)
	}
	return n.settings.Dataset(platform, d.Name)
}
