package impact

// Accepted is the status of an outcome that lets a run stand despite its findings.
const Accepted = "accepted"
