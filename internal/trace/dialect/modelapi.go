package dialect

import (
	"slices"
	"strings"
)

// This file tells a request to a model from one to any other service. The URL is only looked at.

var (
	requestMethods = []key{attribute("http.request.method"), attribute("http.method")}
	requestPaths   = []key{attribute("url.path"), attribute("http.target")}
)

var (
	// modelHosts are parts of the names of hosts that serve models and little else.
	modelHosts = strings.Fields(`api.openai.com .openai.azure.com .services.ai.azure.com .models.ai.azure.com models.github.ai api.anthropic.com
		generativelanguage.googleapis.com aiplatform.googleapis.com bedrock-runtime. bedrock-agent-runtime. runtime.sagemaker. api.mistral.ai
		api.cohere. api.groq.com api.x.ai api.deepseek.com api.together. api.fireworks.ai openrouter.ai api.perplexity.ai api.cerebras.ai
		api.deepinfra.com api.replicate.com router.huggingface.co api-inference.huggingface.co .endpoints.huggingface.cloud api.voyageai.com
		ai-gateway.vercel.sh gateway.ai.cloudflare.com integrate.api.nvidia.com dashscope`)
	// otherPaths are what else those hosts serve.
	otherPaths = []string{"/traces", "/files", "/vector_stores", "count_tokens", ":counttokens", "/guardrail/"}
	// modelPaths and embeddingPaths end the path of such a request, at whatever host.
	modelPaths = strings.Fields(`/completions /v1/messages /v1/responses :generatecontent :streamgeneratecontent :rawpredict :streamrawpredict
		/converse /converse-stream /invoke-with-response-stream /api/chat /api/generate`)
	embeddingPaths = strings.Fields(`/embeddings /embed /rerank :embedcontent :batchembedcontents`)
	// modelServices are in the names of RPC services.
	modelServices = []string{"bedrockruntime", "bedrock runtime", "sagemakerruntime", "sagemaker runtime", "predictionservice", "generativeservice"}
)

func readModelRequest(s *span, d *Draft) {
	if method := strings.ToUpper(s.text(requestMethods...)); method == "GET" || method == "DELETE" {
		return
	}
	path, _, _ := strings.Cut(s.text(serviceURLs...), "?")
	if path == "" {
		path, _, _ = strings.Cut(s.text(requestPaths...), "?")
	}
	path = strings.TrimSuffix(strings.ToLower(path), "/")
	ends := func(ending string) bool { return strings.HasSuffix(path, ending) }
	d.Embedding = slices.ContainsFunc(embeddingPaths, ends) || ends("/invoke") && strings.Contains(path, "embed")
	knownHost := containsAny(d.Service, modelHosts) || containsAny(path, modelHosts) || containsAny(strings.ToLower(s.text(rpcService)), modelServices)
	d.AsksModel = d.Embedding || slices.ContainsFunc(modelPaths, ends) || knownHost && !containsAny(path, otherPaths)
}

func containsAny(text string, parts []string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}
