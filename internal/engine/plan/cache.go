package plan

// largePlan is the least size of a plan that is worth keeping parsed.
const largePlan = 32 << 10

// parse caches a large plan under the digest that it really has, so that an edited row
// never stands in for another.
func (s *Service) parse(row *storedPlan) (*File, error) {
	if f := s.cached(row.Digest); f != nil {
		return f, nil
	}
	f, err := ParseFile(row.Body)
	if err != nil || s.Cache == nil || len(row.Body) < largePlan {
		return f, err
	}
	f.Plan.id = f.Plan.ID()
	s.Cache.Add(digest(f.Plan.id), f)
	return f, nil
}

func (s *Service) cached(digest string) (f *File) {
	if s.Cache != nil {
		f, _ = s.Cache.Get(digest)
	}
	return f
}
