package config

import "time"

// Gate says by which rules actions are judged.
type Gate struct {
	// Packs are files and folders of rules, laid over the built-in ones in order.
	Packs []string `yaml:"packs"`
	// Shadow records verdicts and enforces none.
	Shadow  bool    `yaml:"shadow"`
	Explain Explain `yaml:"explain"`
}

// Explain names the model that words a verdict when asked to.
type Explain struct {
	URL     string        `yaml:"url"`
	Model   string        `yaml:"model"`
	KeyFile string        `yaml:"key_file"`
	Timeout time.Duration `yaml:"timeout"`
}

// Key returns the model's API key, or "" if there is none.
func (e *Explain) Key() (string, error) { return secret("", e.KeyFile) }

func (g *Gate) paths() []*string {
	paths := []*string{&g.Explain.KeyFile}
	for i := range g.Packs {
		paths = append(paths, &g.Packs[i])
	}
	return paths
}
