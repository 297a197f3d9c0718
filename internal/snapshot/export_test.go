package snapshot

// Edit returns a draft with a snapshot's entries.
func (s *Snapshot) Edit() *Draft { return &Draft{Snapshot{s.entries.Clone()}} }
