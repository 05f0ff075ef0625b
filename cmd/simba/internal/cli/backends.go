package cli

import (
	mysqldriver "github.com/go-sql-driver/mysql"
	redislogging "github.com/redis/go-redis/v9/logging"

	_ "github.com/simba-go/simba/backend/etcd"       // registers its URL schemes
	_ "github.com/simba-go/simba/backend/kubernetes" // likewise
	"github.com/simba-go/simba/backend/mysql"
	"github.com/simba-go/simba/backend/postgres"
	_ "github.com/simba-go/simba/backend/redis/goredis" // registers its URL schemes
	"github.com/simba-go/simba/backend/sqlite"
	_ "github.com/simba-go/simba/backend/zookeeper" // likewise
)

// schemas has each SQL dialect's script, by the dialect's names.
var schemas = map[string]func() string{
	"postgresql": postgres.Schema,
	"postgres":   postgres.Schema,
	"mysql":      mysql.Schema,
	"mariadb":    mysql.Schema,
	"sqlite":     sqlite.Schema,
	localStore:   sqlite.Schema,
}

// silenceDrivers stops the drivers from printing each failed attempt, which the
// client reports once, and at the level that was asked for.
func silenceDrivers() {
	redislogging.Disable()
	_ = mysqldriver.SetLogger(&mysqldriver.NopLogger{}) // Fails only for nil.
}
