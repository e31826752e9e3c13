package tracefile

import "go.opentelemetry.io/collector/pdata/ptrace"

// DecodeJSON decodes a request that passes [FromJSON].
func DecodeJSON(body []byte) (ptrace.Traces, error) { return decoded(FromJSON(body)) }
