package catalog

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
)

// PlatformOf returns DataHub's platform for the name of a database system.
func PlatformOf(system string) string {
	system = strings.ToLower(system)
	if platform, renamed := platformOfSystem[system]; renamed {
		return platform
	}
	return system
}

// Dataset returns the URN that DataHub's connector would give a table, so that every
// source names it alike. The parts are its database, schema and name; empty ones are left out.
func (s Settings) Dataset(platform string, parts ...string) string {
	var own Location
	for _, system := range slices.Sorted(maps.Keys(s.Systems)) {
		if PlatformOf(system) == platform {
			own = s.Systems[system]
		}
	}
	parts = slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return part == "" })
	if platforms[platform].noSchemas && len(parts) > 2 {
		parts = parts[len(parts)-2:]
	}
	if platform == "sqlite" && len(parts) > 1 { // A file's name is no part of what is in it.
		parts = parts[len(parts)-1:]
	}
	name := spelledOn(platform, strings.Join(parts, "."))
	if instance := cmp.Or(own.Instance, s.Instance); instance != "" && instance != noInstance {
		name = instance + "." + name
	}
	return urn.Dataset{
		Platform:    strings.TrimPrefix(cmp.Or(own.Platform, platform), "urn:li:dataPlatform:"),
		Name:        urn.Encode(name),
		Environment: strings.ToUpper(cmp.Or(own.Environment, s.Environment, "PROD")),
	}.String()
}

// spelledOn returns a table's name as DataHub's connector for the platform spells it.
func spelledOn(platform, name string) string {
	if platform == "snowflake" {
		return strings.ToLower(name)
	}
	return name
}

// FunctionSubtype marks the job that stands for a database's function, with all its overloads.
const FunctionSubtype = "Function"

// Function returns the URN of a database's function: a job in a flow that is named for its schema.
func (s Settings) Function(platform, database, schema, name string) string {
	flow, _ := urn.ParseDataset(s.Dataset(platform, database, schema, "functions"))
	return urn.Job(flow.Platform, flow.Name, flow.Environment, name)
}

// qualifiedName returns the platform and dotted name of a dataset or a function.
func qualifiedName(entity string) (urn.Dataset, bool) {
	if dataset, ok := urn.ParseDataset(entity); ok {
		return dataset, true
	}
	job, err := urn.Parse(entity)
	if err != nil || job.Type != "dataJob" {
		return urn.Dataset{}, false
	}
	flow, err := urn.Parse(job.Parts[0])
	if err != nil || flow.Type != "dataFlow" {
		return urn.Dataset{}, false
	}
	schema, ok := strings.CutSuffix(flow.Parts[1], ".functions")
	return urn.Dataset{Platform: flow.Parts[0], Name: schema + "." + job.Parts[1], Environment: flow.Parts[2]}, ok
}

// meant returns the entities of a type that a name in SQL can mean.
func meant(name, entityType string, entities []string) []string {
	name = "." + urn.Encode(name)
	var exact, folded []string
	for _, entity := range entities {
		key, ok := qualifiedName(entity)
		if !ok || urn.Type(entity) != entityType {
			continue
		}
		switch own := "." + key.Name; {
		case own == name:
			exact = append(exact, entity)
		case endAlike(strings.ToLower(own), strings.ToLower(name)):
			folded = append(folded, entity)
		}
	}
	if exact != nil {
		return exact
	}
	return folded
}

func endAlike(a, b string) bool { return strings.HasSuffix(a, b) || strings.HasSuffix(b, a) }

var typeClasses = func() map[string]string {
	classes := map[string]string{}
	for class, names := range map[string]string{
		"Number": `int integer bigint smallint tinyint mediumint int2 int4 int8 int64 long number numeric bignumeric
			decimal float float4 float8 float64 double real money`,
		"String":  "text varchar char character nvarchar nchar string tinytext mediumtext longtext uuid citext",
		"Boolean": "bool boolean",
		"Date":    "date",
		"Time":    "time timetz timestamp timestamptz timestamp_ntz timestamp_ltz timestamp_tz datetime interval",
		"Bytes":   "bytea bytes blob tinyblob mediumblob longblob binary varbinary",
		"Record":  "json jsonb struct record object variant",
		"Array":   "array",
		"Enum":    "enum",
	} {
		for name := range strings.FieldsSeq(names) {
			classes[name] = class
		}
	}
	return classes
}()

// NewField returns a column with a platform's own type, which may be empty.
func NewField(name, nativeType string, nullable bool) Field {
	base := strings.ToLower(nativeType)
	if end := strings.IndexAny(base, " (<"); end >= 0 {
		base = base[:end]
	}
	if strings.HasSuffix(nativeType, "[]") {
		base = "array"
	}
	return Field{Path: name, RawPath: name, Type: cmp.Or(typeClasses[base], "Null"), NativeType: nativeType, Nullable: nullable}
}
