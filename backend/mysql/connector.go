package mysql

import (
	"context"
	sqldriver "database/sql/driver"
	"fmt"
	"sync/atomic"

	driver "github.com/go-sql-driver/mysql"
)

// connector keeps the driver off the standard logger. It says why a new connection failed, as
// when the server turned down our certificate: the driver returns "invalid connection", and
// only logs the cause.
type connector struct{ config *driver.Config }

func (connector) Driver() sqldriver.Driver { return driver.MySQLDriver{} }

func (c connector) Connect(ctx context.Context) (sqldriver.Conn, error) {
	config, log := c.config.Clone(), new(firstError)
	config.Logger = log
	logging, err := driver.NewConnector(config)
	if err != nil {
		return nil, err
	}
	conn, err := logging.Connect(ctx)
	if cause := log.Load(); cause != nil && err != nil {
		err = fmt.Errorf("%w: %w", err, *cause)
	}
	return conn, err
}

// firstError is a logger for the driver.
type firstError struct{ atomic.Pointer[error] }

func (f *firstError) Print(values ...any) {
	for _, value := range values {
		if err, ok := value.(error); ok {
			f.CompareAndSwap(nil, &err)
		}
	}
}
