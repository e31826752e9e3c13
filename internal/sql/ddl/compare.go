package ddl

import (
	"slices"
	"strings"
)

// A Conversion says what a new type means for the values of a column.
type Conversion string

// The conversions.
const (
	// Widening keeps every value, which the same type does too.
	Widening Conversion = "widening"
	// Narrowing stays in a family, and may lose or change values.
	Narrowing Conversion = "narrowing"
	// Mismatch crosses families, or makes money inexact.
	Mismatch Conversion = "mismatch"
	// Undecided is for a type that is not known.
	Undecided Conversion = ""
)

// A shape is what a type can hold. Only shapes of one form compare by size.
type shape struct {
	family, form string
	// size is digits before the point, bits, or length, and scale is digits after it.
	size, scale int
	unsigned    bool
}

var shapes = func() map[string]shape {
	known := map[string]shape{}
	for names, s := range map[string]shape{
		"tinyint byteint":                           {family: "number", form: "integer", size: 8},
		"smallint int2 smallserial int16":           {family: "number", form: "integer", size: 16},
		"mediumint":                                 {family: "number", form: "integer", size: 24},
		"int integer int4 serial int32":             {family: "number", form: "integer", size: 32},
		"bigint int8 int64 bigserial long":          {family: "number", form: "integer", size: 64},
		"numeric decimal dec number":                {family: "number", form: "decimal", size: unlimited, scale: unlimited},
		"bignumeric bigdecimal":                     {family: "number", form: "decimal", size: 38, scale: 38},
		"money smallmoney":                          {family: "number", form: "money"},
		"real float4 float32 binary_float":          {family: "number", form: "float", size: 6},
		"double float float8 float64 binary_double": {family: "number", form: "float", size: 15},
		"double_precision":                          {family: "number", form: "float", size: 15},

		"text varchar varchar2 string clob longtext": {family: "text", form: "varying", size: unlimited},
		"nvarchar nvarchar2 ntext nclob":             {family: "text", form: "national", size: unlimited},
		"tinytext":                                   {family: "text", form: "varying", size: 1<<8 - 1},
		"mediumtext":                                 {family: "text", form: "varying", size: 1<<24 - 1},
		"char character bpchar":                      {family: "text", form: "fixed", size: 1},
		"nchar":                                      {family: "text", form: "national", size: 1},
		"uuid uniqueidentifier":                      {family: "text", form: "uuid"},
		"enum set citext":                            {family: "text"},

		"date": {family: "time", form: "date"},
		"timestamp datetime datetime2 timestamp_ntz": {family: "time", form: "timestamp", size: 6},
		"timestamptz timestamp_tz datetimeoffset":    {family: "time", form: "zoned", size: 6},
		"time": {family: "time", form: "time", size: 6},
		"timetz interval year smalldatetime timestamp_ltz": {family: "time"},

		"boolean bool":                         {family: "boolean", form: "boolean"},
		"bytea bytes blob longblob varbinary":  {family: "binary", form: "varying", size: unlimited},
		"binary tinyblob mediumblob image raw": {family: "binary"},
		"bit varbit":                           {family: "binary"},

		"json jsonb variant object array struct record map super hstore xml": {family: "nested"},
	} {
		for name := range strings.FieldsSeq(names) {
			known[name] = s
		}
	}
	return known
}()

// classFamilies are the families of DataHub's classes of type.
var classFamilies = map[string]string{
	"Number": "number", "String": "text", "Enum": "text", "Date": "time", "Time": "time", "Boolean": "boolean",
	"Bytes": "binary", "Fixed": "binary", "Array": "nested", "Map": "nested", "Record": "nested", "Union": "nested",
}

// shape gives a type's shape on a platform. A size that the catalog leaves out
// may be any, while one that a statement leaves out is the platform's default.
func (t *Type) shape(platform string, stated bool) shape {
	if t == nil || t.Schema != "" {
		return shape{}
	}
	first, rest, _ := strings.Cut(t.Name, " ")
	s := shapes[first]
	s.unsigned = rest == "unsigned"
	switch {
	case t.Quoted && rest != "":
		return shape{}
	case t.Array:
		return shape{family: "nested"}
	case rest == "varying" && s.form == "fixed":
		s = shapes["varchar"]
	case strings.HasPrefix(rest, "with "):
		s.form += " " + rest
		if s.form == "timestamp with time zone" {
			s.form = "zoned"
		}
	case first == "bit" && platform == "mssql", first == "tinyint" && platform == "mysql" && slices.Equal(t.Size, []int{1}):
		return shapes["bool"]
	case s.form == "integer" && platform == "snowflake":
		return shape{family: "number", form: "decimal", size: 38}
	case s.form == "integer" && platform == "bigquery":
		return shapes["int64"]
	case first == "float" && (platform == "mysql" || len(t.Size) > 0 && t.Size[0] <= 24):
		return shapes["real"]
	case first == "text" && platform == "mysql":
		s.size = 1<<16 - 1
	case first == "datetime" && platform == "mssql":
		s.size = 3
	}
	return s.sized(t, platform, stated)
}

func (s shape) sized(t *Type, platform string, stated bool) shape {
	size := t.Size
	switch {
	case t.Partial:
		s.form = ""
	case size != nil:
	case !stated && s.form == "fixed":
		s.size = unlimited
	case s.form == "decimal" && s.size == unlimited && (stated || platform == "bigquery" || platform == "snowflake"):
		size = map[string][]int{"mysql": {10}, "mssql": {18}, "snowflake": {38}, "bigquery": {38, 9}, "redshift": {18}, "databricks": {10}}[platform]
	case stated && platform == "mssql" && strings.Contains(t.Name, "var"):
		s.size = 1
	case stated && platform == "mysql" && s.family == "time":
		s.size = 0
	}
	switch {
	case len(size) == 0 || s.form == "integer" || s.form == "float":
	case s.form == "decimal" && len(size) == 2:
		s.size, s.scale = size[0]-size[1], size[1]
	default:
		s.size, s.scale = size[0], 0
	}
	return s
}

// Convert compares a column's type in the catalog, given as the platform's own
// and as DataHub's class, with a new one.
func Convert(native, class string, to *Type, platform string, money bool) Conversion {
	from := ParseType(native)
	old := from.shape(platform, false)
	fresh := to.shape(platform, true)
	if old.family == "" {
		old.family = classFamilies[class]
	}
	switch {
	case from != nil && !from.Partial && !to.Partial && strings.EqualFold(from.String(), to.String()) && old.size == fresh.size:
		return Widening
	case from != nil && from.Name == to.Name && to.hasMembersOf(from):
		return Widening
	case old.family == "" || fresh.family == "":
		return Undecided
	case from != nil && from.Array && to.Array:
		element := *to
		element.Array = false
		return Convert(strings.TrimSuffix(from.String(), "[]"), "", &element, platform, money)
	case old.family != fresh.family, fresh.form == "float" && old.form != "float" && (money || old.form == "money"):
		return Mismatch
	case fresh.holds(old):
		return Widening
	}
	return Narrowing
}

// hasMembersOf reports whether an enum keeps every value of another, in the same order.
func (t *Type) hasMembersOf(old *Type) bool {
	missing := old.members
	for _, member := range t.members {
		if len(missing) > 0 && missing[0] == member {
			missing = missing[1:]
		}
	}
	return len(old.members) > 0 && len(missing) == 0
}

func (s shape) holds(old shape) bool {
	if old.form == "" || s.form == "" || s.unsigned && !old.unsigned {
		return false
	}
	switch old.form + ">" + s.form {
	case "integer>integer":
		return s.size > old.size || s.size == old.size && s.unsigned == old.unsigned
	case "integer>decimal", "integer>float":
		digits := map[int]int{8: 3, 16: 5, 24: 8, 32: 10, 64: 19}[old.size]
		return s.size > digits || s.size == digits && !old.unsigned
	case "date>timestamp":
		return true
	case "fixed>varying", "fixed>national", "varying>national":
		return s.size >= old.size
	}
	return s.form == old.form && s.size >= old.size && s.scale >= old.scale
}
