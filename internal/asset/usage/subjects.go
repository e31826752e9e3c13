package usage

import "github.com/counterfoil-dev/counterfoil/dbom"

// Subjects returns the digests of the people on whose behalf the run was made.
func (r *Run) Subjects() (subjects []string) {
	for i := range r.Items {
		if r.Items[i].Type == dbom.TypeSubject {
			subjects = append(subjects, r.Items[i].Keys...)
		}
	}
	return subjects
}
