package gate

import "time"

// Settings say by which rules actions are judged.
type Settings struct {
	Packs   []string        `yaml:"packs" flag:"gate-packs" path:"file" help:"{file} or folder of rules to lay over the built-in ones; can be repeated"`
	Shadow  bool            `yaml:"shadow" flag:"gate-shadow" help:"record the verdict, and enforce nothing"`
	Explain ExplainSettings `yaml:"explain"`
}

// ExplainSettings name the model that words a verdict when asked to.
type ExplainSettings struct {
	URL     string        `yaml:"url" help:"the base URL of an OpenAI-compatible API"`
	Model   string        `yaml:"model" help:"the model that explains a verdict"`
	KeyFile string        `yaml:"key_file" path:"file" help:"a file with the API's key"`
	Timeout time.Duration `yaml:"timeout" help:"how long an explanation may take"`
}
