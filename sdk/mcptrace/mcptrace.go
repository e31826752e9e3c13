// Package mcptrace records tool calls and resource reads that go through the
// official Go SDK for the Model Context Protocol.
//
// Spans follow the OpenTelemetry conventions for MCP, and trace context travels in
// params._meta. Arguments, results and resource URIs are committed as package sdk
// describes. A call that both sides record counts once in the receipt.
package mcptrace

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"strconv"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/counterfoil-dev/counterfoil/sdk"
)

// Client returns middleware for [mcp.Client.AddSendingMiddleware].
//
// The tools say, by name, what you know about those that you call. A schema that
// they leave out is taken from the session's last listing. An effect never is,
// because a server's annotations are only its own claim.
func Client(recorder *sdk.Recorder, tools ...sdk.Tool) mcp.Middleware {
	s := newSide(recorder, trace.SpanKindClient, tools)
	listed := newListings()
	return func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			if r, ok := request.(*mcp.ClientRequest[mcp.Params]); ok {
				sent := *r
				switch params := r.Params.(type) {
				case *mcp.CallToolParams:
					tool := s.tool(params.Name)
					tool.Schema = cmp.Or(tool.Schema, listed.schema(r.Session, params.Name))
					ctx, step := s.startTool(ctx, tool, encode(params.Arguments))
					traced := *params
					traced.Meta, sent.Params = inject(ctx, params.Meta), &traced
					return handle(ctx, step, next, method, &sent)
				case *mcp.ReadResourceParams:
					ctx, step := s.startRead(ctx, params.URI)
					traced := *params
					traced.Meta, sent.Params = inject(ctx, params.Meta), &traced
					return handle(ctx, step, next, method, &sent)
				}
			}
			result, err := next(ctx, method, request)
			if listing, ok := result.(*mcp.ListToolsResult); ok && err == nil {
				listed.note(request.GetSession(), listing)
			}
			return result, err
		}
	}
}

// Server returns middleware for [mcp.Server.AddReceivingMiddleware]. The tools
// describe the server's own, by name. A handler states its evidence on
// [sdk.Current] of its context.
func Server(recorder *sdk.Recorder, tools ...sdk.Tool) mcp.Middleware {
	s := newSide(recorder, trace.SpanKindServer, tools)
	return func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			switch params := request.GetParams().(type) {
			case *mcp.CallToolParamsRaw:
				if params != nil {
					ctx, links := extract(ctx, params.Meta)
					ctx, step := s.startTool(ctx, s.tool(params.Name), string(params.Arguments), links...)
					return handle(ctx, step, next, method, request)
				}
			case *mcp.ReadResourceParams:
				if params != nil {
					ctx, links := extract(ctx, params.Meta)
					ctx, step := s.startRead(ctx, params.URI, links...)
					return handle(ctx, step, next, method, request)
				}
			}
			return next(ctx, method, request)
		}
	}
}

// A side is the client's or the server's end of a call.
type side struct {
	recorder *sdk.Recorder
	kind     trace.SpanKind
	tools    map[string]sdk.Tool
}

func newSide(recorder *sdk.Recorder, kind trace.SpanKind, tools []sdk.Tool) *side {
	s := &side{recorder, kind, map[string]sdk.Tool{}}
	for _, tool := range tools {
		s.tools[tool.Name] = tool
	}
	return s
}

func (s *side) tool(name string) sdk.Tool {
	tool := s.tools[name]
	tool.Name = name
	return tool
}

func (s *side) options(method string, links []trace.Link) []trace.SpanStartOption {
	return []trace.SpanStartOption{
		trace.WithSpanKind(s.kind), trace.WithLinks(links...), trace.WithAttributes(attribute.String("mcp.method.name", method)),
	}
}

func (s *side) startTool(ctx context.Context, tool sdk.Tool, arguments string, links ...trace.Link) (context.Context, *sdk.Step) {
	const method = "tools/call"
	ctx, step := s.recorder.StartTool(ctx, tool, arguments, s.options(method, links)...)
	trace.SpanFromContext(ctx).SetName(strings.TrimSpace(method + " " + tool.Name))
	return ctx, step
}

// startRead commits the URI, which can hold a customer's id.
func (s *side) startRead(ctx context.Context, uri string, links ...trace.Link) (context.Context, *sdk.Step) {
	const method = "resources/read"
	ctx, step := s.recorder.StartRetrieval(ctx, "", uri, s.options(method, links)...)
	trace.SpanFromContext(ctx).SetName(method)
	return ctx, step
}

// A failure is a value of error.type.
type failure string

func (f failure) Error() string     { return string(f) }
func (f failure) ErrorType() string { return string(f) }

func handle(ctx context.Context, step *sdk.Step, next mcp.MethodHandler, method string, request mcp.Request) (mcp.Result, error) {
	defer step.End("", failure("panic"))
	result, err := next(ctx, method, request)
	if wire, ok := errors.AsType[*jsonrpc.Error](err); ok {
		code := strconv.FormatInt(wire.Code, 10)
		trace.SpanFromContext(ctx).SetAttributes(attribute.String("rpc.response.status_code", code))
		step.End("", failure(code))
	} else if err != nil {
		step.End("", err)
	} else if called, ok := result.(*mcp.CallToolResult); ok && called != nil && called.IsError {
		step.End(encode(result), failure("tool_error"))
	} else {
		step.End(encode(result), nil)
	}
	return result, err
}

// encode returns a value's JSON. One that has none cannot be sent either.
func encode(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if encoder.Encode(value) != nil {
		return ""
	}
	return strings.TrimSuffix(text.String(), "\n")
}

// w3c is used whatever the global propagator is: the default one carries nothing,
// and others would hand the application's baggage to the server.
var w3c propagation.TraceContext

// inject returns a copy of meta, which the caller may be using elsewhere.
func inject(ctx context.Context, meta mcp.Meta) mcp.Meta {
	carrier := propagation.MapCarrier{}
	w3c.Inject(ctx, carrier)
	traced := mcp.Meta{}
	maps.Copy(traced, meta)
	for key, value := range carrier {
		traced[key] = value
	}
	return traced
}

// extract makes the caller's span the parent, and links to the transport's.
func extract(ctx context.Context, meta mcp.Meta) (context.Context, []trace.Link) {
	carrier := propagation.MapCarrier{}
	for _, key := range w3c.Fields() {
		carrier[key], _ = meta[key].(string)
	}
	transport := trace.SpanContextFromContext(ctx)
	ctx = w3c.Extract(ctx, carrier)
	if !transport.IsValid() || transport.Equal(trace.SpanContextFromContext(ctx)) {
		return ctx, nil
	}
	return ctx, []trace.Link{{SpanContext: transport}}
}
