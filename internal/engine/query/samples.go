package query

import "github.com/counterfoil-dev/counterfoil/internal/engine/impact"

// A sample stands for so many findings that are drawn alike. Its Finding is whole if that is
// one, and otherwise their pattern.
type sample struct {
	*impact.Finding
	count int
	// first and second stand for the runs that their chains start with, if those are listed.
	first, second *sample
	// node is the index of the node that they are drawn in, or 0.
	node int
}

func total(samples []*sample) (findings int) {
	for _, s := range samples {
		findings += s.count
	}
	return findings
}

// holder returns the node of a sample that may be nil.
func (s *sample) holder() int {
	if s == nil {
		return 0
	}
	return s.node
}

func singles(findings []impact.Finding) []*sample {
	samples := make([]*sample, len(findings))
	for i := range findings {
		samples[i] = &sample{Finding: &findings[i], count: 1}
	}
	return samples
}

// samplesOf returns those of a list by [StepOf].
func samplesOf(list *impact.FindingList) (steps [3][]*sample) {
	// starts has the sample of each run that a chain starts with, once that has been made.
	starts, direct := map[impact.Digest]*sample{}, list.Len()
	for i := range list.Len() {
		for place, digest := range chainStart(list, i) {
			starts[digest] = nil
			if place == 0 {
				direct--
			}
		}
	}
	type likeness struct {
		pattern, alone int
		first, second  *sample
	}
	for step := range steps {
		oneByOne := list.Len() <= maxSingles || step == 0 && direct <= maxSingles
		alike := map[likeness]*sample{}
		for i := range list.Len() {
			if StepOf(list.Pattern(i)) != step {
				continue
			}
			var before [2]*sample
			for place, digest := range chainStart(list, i) {
				before[place] = starts[digest]
			}
			key := likeness{pattern: list.PatternNumber(i), first: before[0], second: before[1]}
			if oneByOne {
				key.alone = i
			}
			s := alike[key]
			if s == nil {
				s = &sample{Finding: new(list.At(i)), first: key.first, second: key.second}
				alike[key], steps[step] = s, append(steps[step], s)
			} else {
				s.Finding = list.Pattern(i)
			}
			s.count++
			if _, named := starts[*list.Digest(i)]; named && step < 2 {
				starts[*list.Digest(i)] = s
			}
		}
	}
	return steps
}

// chainStart returns up to two runs from the start of a finding's chain.
func chainStart(list *impact.FindingList, i int) (digests []impact.Digest) {
	for place := range StepOf(list.Pattern(i)) {
		digest, _ := impact.DigestOf(list.At(i).Chain[place]) // One that is damaged leads to no run.
		digests = append(digests, digest)
	}
	return digests
}
