package dialect

import (
	"cmp"
	"hash/crc32"
	"math"
	"strconv"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/trace/otlpwire"
)

// A Source is what a span inherits from its resource and scope.
type Source struct {
	Service, Version, Environment string
	// Scope is a checksum of the instrumentation library's name.
	Scope uint32
	Gaps  GapSet
}

// ReadSource reads a scope. The result holds no part of the request.
func ReadSource(scope *otlpwire.Scope) Source {
	get := func(name string) string { return Label(member(scope.Resource, name).Str()) }
	source := Source{
		Service:     get("service.name"),
		Version:     get("service.version"),
		Environment: cmp.Or(get("deployment.environment.name"), get("deployment.environment")),
		Scope:       crc32.ChecksumIEEE([]byte(scope.Name)),
	}
	if strings.HasPrefix(source.Service, "unknown_service") {
		source.Service = ""
	}
	if !knownSchema(scope.ScopeSchema, newestMinor) || !knownSchema(scope.ResourceSchema, math.MaxInt) {
		source.Gaps = GapUnknownSchema
	}
	return source
}

// newestMinor is the last version of the semantic conventions that the dialects
// were checked against. The few resource attributes that we read are stable.
const newestMinor = 45

func knownSchema(url string, newest int) bool {
	if url == "" {
		return true
	}
	version := after(url, "https://opentelemetry.io/schemas/")
	version = strings.TrimPrefix(strings.TrimPrefix(version, "gen-ai-dev/"), "gen-ai/")
	minor, _, _ := strings.Cut(after(version, "1."), ".")
	n, err := strconv.Atoi(minor)
	return err == nil && n <= newest || strings.HasPrefix(version, "0.1.")
}
