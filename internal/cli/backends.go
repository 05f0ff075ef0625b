package cli

import (
	// Importing a backend registers its URL schemes.
	_ "github.com/simba-go/simba/backend/redis/goredis"
	"github.com/simba-go/simba/backend/sqlite"
	_ "github.com/simba-go/simba/backend/zookeeper"
)

// schemas has each SQL dialect's script, by the dialect's names and URL schemes.
var schemas = map[string]func() string{
	"sqlite":   sqlite.Schema,
	localStore: sqlite.Schema,
}
