package engine

// HasExpired reports whether a sweep at the time now may find a record to free.
func (e *Engine) HasExpired(now int64) bool {
	for i := range e.shards {
		s := &e.shards[i]
		s.Lock()
		expired := s.table.HasExpired(now)
		s.Unlock()
		if expired {
			return true
		}
	}
	return false
}
