package memstore

import "context"

// Expire ends a session before its time, without telling its client. An unknown
// id changes nothing.
func (s *Store) Expire(id string) {
	_ = s.atomically(context.Background(), func() error {
		for _, each := range s.sessions {
			if each.id == id {
				each.end()
				break
			}
		}
		return nil
	})
}
