package console

import (
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"time"
)

// SetAddress says where a receiver really listens, since its setting may leave the port open.
func (c *Console) SetAddress(flag, address string) {
	switch flag {
	case "otlp-http":
		c.parts.Listeners.OTLPHTTP = address
	case "otlp-grpc":
		c.parts.Listeners.OTLPGRPC = address
	}
}

// firstSteps are the commands that give an empty ledger a receipt.
type firstSteps struct {
	// Exporter and Sample are empty if no receiver for them is on.
	Exporter, Sample, Compile string
	NeedsToken, Shared        bool
}

// endpoint returns the URL at which a browser's machine reaches a receiver, or "" if that is off.
func (c *Console) endpoint(r *http.Request, address string) (endpoint string, needsToken bool) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return "", false
	}
	ip := net.ParseIP(host)
	needsToken = c.parts.Listeners.RequireToken || host != "localhost" && !ip.IsLoopback()
	u := url.URL{Scheme: "http"}
	if c.parts.Listeners.TLSCert != "" {
		u.Scheme = "https"
	}
	// A certificate is for the name by which people reach the server.
	if host == "" || ip.IsUnspecified() || u.Scheme == "https" {
		host = (&url.URL{Host: r.Host}).Hostname()
	}
	u.Host = net.JoinHostPort(host, port)
	return u.String(), needsToken
}

func (c *Console) firstSteps(r *http.Request) *firstSteps {
	home, _ := filepath.Abs(c.parts.Home) // It fails only without a working folder.
	steps := &firstSteps{Shared: c.parts.Shared, Compile: "counterfoil --home " + shellWord(home) + " compile ."}
	protocol := "http/protobuf"
	endpoint, needsToken := c.endpoint(r, c.parts.Listeners.OTLPHTTP)
	if endpoint != "" {
		steps.Sample = sampleRequest(endpoint, needsToken)
	} else {
		protocol = "grpc"
		endpoint, needsToken = c.endpoint(r, c.parts.Listeners.OTLPGRPC)
	}
	if endpoint != "" {
		steps.Exporter = "export OTEL_EXPORTER_OTLP_ENDPOINT=" + shellWord(endpoint) + "\nexport OTEL_EXPORTER_OTLP_PROTOCOL=" + protocol
	}
	if needsToken {
		steps.NeedsToken = true
		steps.Exporter += "\n" + `export OTEL_EXPORTER_OTLP_HEADERS="authorization=Bearer%20$TOKEN"`
	}
	return steps
}

func sampleRequest(endpoint string, needsToken bool) string {
	var id [16]byte
	rand.Read(id[:])
	now := time.Now()
	span := func(own []byte, parent, operation, key, value string) string {
		return fmt.Sprintf(`{"traceId":"%x","spanId":"%x","parentSpanId":%q,"name":%q,"startTimeUnixNano":"%d","endTimeUnixNano":"%d","attributes":[`+
			`{"key":"gen_ai.operation.name","value":{"stringValue":%[4]q}},{"key":%[7]q,"value":{"stringValue":%[8]q}}]}`,
			id, own, parent, operation, now.Add(-time.Second).UnixNano(), now.UnixNano(), key, value)
	}
	// An agent that calls nothing gets no receipt.
	spans := span(id[:8], "", "invoke_agent", "gen_ai.agent.name", "hello_agent") + "," +
		span(id[8:], fmt.Sprintf("%x", id[:8]), "chat", "gen_ai.request.model", "hello-model")
	command := "curl " + shellWord(endpoint+"/v1/traces") + " -H 'Content-Type: application/json'"
	if needsToken {
		command += ` -H "Authorization: Bearer $TOKEN"`
	}
	return command + ` -d '{"resourceSpans":[{"scopeSpans":[{"spans":[` + spans + `]}]}]}'`
}

// shellWord quotes text for a POSIX shell.
func shellWord(text string) string {
	if strings.Trim(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./:-") == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
