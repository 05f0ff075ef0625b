// Package layout names Simba's Redis keys, for the backend and for the commands
// that examine and migrate a store. It imports no driver.
package layout

// Each kind of key is its prefix, a name and a closing brace.
const (
	RedisLease   = "simba:lease:{"
	RedisGroup   = "simba:group:{"
	RedisSession = "simba:session:{"
	RedisSweep   = "simba:sweep:{"
	// RedisRoute keys only lead a call to a server, and are never written.
	RedisRoute = "simba:route:{"
)

// RedisMarker is the key of the store's record of its servers and its recoveries.
const RedisMarker = "simba:store:{marker}"

// RedisLeaseKey is the key of a lease's record.
func RedisLeaseKey(name string) string { return RedisLease + name + "}" }

// RedisControls is the key of the controls, and the channel that announces their writes.
const RedisControls = "simba:store:{controls}"
