package query

// Tight returns the service with a 64th of its budgets.
func (s *Service) Tight() *Service {
	tight := *s
	tight.halvings = 6
	return &tight
}
