package zookeeper

import (
	"context"

	"github.com/simba-go/simba/backend"
)

const TrustFor = trustFor

// Abandon leaves a session to run out, as a crash would.
func Abandon(s backend.Session) { s.(*session).conn.Abandon(context.Background()) }
