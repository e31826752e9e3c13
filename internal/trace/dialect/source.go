package dialect

import (
	"cmp"
	"hash/crc32"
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
	// These fill in service.version themselves, with their own version or their runtime's.
	if scope.Name == "agent_framework" || scope.Name == "gemini-cli" || source.Service == "strands-agents" {
		source.Version = ""
	}
	if !knownSchema(scope.ScopeSchema) || !knownSchema(scope.ResourceSchema) {
		source.Gaps = GapUnknownSchema
	}
	return source
}

// knownSchema accepts any minor version of the conventions. A call that a later
// one words in a new way leaves a gap of its own.
func knownSchema(url string) bool {
	if url == "" {
		return true
	}
	version := after(url, "https://opentelemetry.io/schemas/")
	version = strings.TrimPrefix(strings.TrimPrefix(version, "gen-ai-dev/"), "gen-ai/")
	minor, _, _ := strings.Cut(after(version, "1."), ".")
	_, err := strconv.Atoi(minor)
	return err == nil || strings.HasPrefix(version, "0.1.")
}
