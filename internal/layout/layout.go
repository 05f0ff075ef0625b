// Package layout names Simba's Redis keys, for the backend and for the commands
// that examine and migrate a store. It imports no driver.
package layout

// Each kind of key is its prefix, a name and a closing brace.
const (
	RedisLease   = "simba:lease:{"
	RedisGroup   = "simba:group:{"
	RedisSession = "simba:session:{"
)

// RedisLeaseKey is the key of a lease's record.
func RedisLeaseKey(name string) string { return RedisLease + name + "}" }
