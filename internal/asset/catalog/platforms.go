package catalog

import (
	"slices"
	"strings"
)

// platformOfSystem maps OpenTelemetry's names for database systems, old and new,
// to DataHub's platforms where they differ.
var platformOfSystem = map[string]string{
	"postgresql": "postgres", "pg": "postgres",
	"microsoft.sql_server": "mssql", "sqlserver": "mssql",
	"oracle.db": "oracle", "ibm.db2": "db2", "sap.hana": "hana", "hanadb": "hana",
	"aws.redshift": "redshift", "aws.dynamodb": "dynamodb", "aws.athena": "athena",
	"gcp.bigquery": "bigquery", "gcp.spanner": "spanner", "sqlite3": "sqlite",
	"other_sql": "",
}

// splitNamespace reads db.namespace, which can hold several names.
func splitNamespace(platform, namespace string) (database, schema string) {
	first, rest, several := strings.Cut(namespace, "|")
	switch {
	case !several:
		return namespace, ""
	case platform == "mssql": // instance|database
		return rest, ""
	case platform == "oracle": // instance, database and service, none of them a schema
		return "", ""
	}
	return first, rest
}

// A platform says how one of DataHub's platforms names its tables.
type platform struct {
	// noSchemas is set where a name is database.table.
	noSchemas     bool
	defaultSchema string
	// fold is what happens to an unquoted name, if anything.
	fold func(string) string
	// notSQL is set for platforms that only describe or copy tables, and so
	// repeat their names.
	notSQL bool
}

var platforms = func() map[string]platform {
	known := map[string]platform{
		"mssql":     {defaultSchema: "dbo"},
		"snowflake": {defaultSchema: "public", fold: strings.ToUpper},
		"duckdb":    {defaultSchema: "main"},
	}
	for names, p := range map[string]platform{
		"postgres redshift cockroachdb vertica":                       {defaultSchema: "public", fold: strings.ToLower},
		"trino presto databricks":                                     {fold: strings.ToLower},
		"oracle db2 hana":                                             {fold: strings.ToUpper},
		"mysql mariadb tidb clickhouse doris teradata sqlite mongodb": {noSchemas: true},
		"hive athena glue cassandra":                                  {noSchemas: true, fold: strings.ToLower},
		`dbt looker tableau powerbi superset metabase mode sigma qlik-sense kafka pulsar
			s3 gcs abs hdfs file fivetran airflow feast sagemaker mlflow openapi`: {notSQL: true},
	} {
		for name := range strings.FieldsSeq(names) {
			known[name] = p
		}
	}
	return known
}()

// environmentFamilies groups DataHub's environments, in upper case, with the
// names that deployments use for them. Production comes first.
var environmentFamilies = [][]string{
	{"PROD", "PRD", "production", "live"},
	{"DEV", "development", "local"},
	{"TEST", "TST", "testing"},
	{"STG", "staging", "stage"},
	{"PRE", "preprod", "pre-prod", "preproduction", "pre-production"},
	{"SBX", "SANDBOX"},
	{"NON_PROD", "nonprod", "non-prod"},
	{"RVW", "review"},
	{"QA"}, {"UAT"}, {"EI"}, {"SIT"}, {"CORP"}, {"CERT"},
}

// familyOf returns the names that mean the same as an environment, or nil.
func familyOf(environment string) []string {
	for _, family := range environmentFamilies {
		if slices.ContainsFunc(family, func(name string) bool { return strings.EqualFold(name, environment) }) {
			return family
		}
	}
	return nil
}
