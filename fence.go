package simba

// fenceable implements fencing.Term.
type fenceable struct{ *Term }

func (t fenceable) SessionID() string { return t.core.SessionID() }

func (t fenceable) Disown() { t.client.step(func() { t.client.engine.Disown(t.core, false) }) }
