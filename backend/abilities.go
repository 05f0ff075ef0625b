package backend

// Abilities are the optional interfaces of a [Session]. Each is nil if it is not offered.
type Abilities struct {
	Watcher      Watcher
	StateStore   StateStore
	Queuer       Queuer
	ControlStore ControlStore
}

// AbilitiesOf finds the optional interfaces that a session's own type has.
func AbilitiesOf(session Session) (a Abilities) {
	a.Watcher, _ = session.(Watcher)
	a.StateStore, _ = session.(StateStore)
	a.Queuer, _ = session.(Queuer)
	a.ControlStore, _ = session.(ControlStore)
	return a
}

// Offered gives all that the session can do. So a decorator that embeds a [Session] need
// not know of any ability, and intercepts one just by having its methods. To take one
// away, it clears that field of [OpenResult.Abilities].
func (r OpenResult) Offered() Abilities {
	own := AbilitiesOf(r.Session)
	if own.Watcher == nil {
		own.Watcher = r.Abilities.Watcher
	}
	if own.StateStore == nil {
		own.StateStore = r.Abilities.StateStore
	}
	if own.Queuer == nil {
		own.Queuer = r.Abilities.Queuer
	}
	if own.ControlStore == nil {
		own.ControlStore = r.Abilities.ControlStore
	}
	return own
}
