// Etcdserver is etcd itself, which scripts/install-servers builds for the tests:
// the packaged ones are too old, and `go install` refuses the makers' module. It
// stays out of the workspace, so that what the server requires reaches no user.
package main

import (
	"os"

	"go.etcd.io/etcd/server/v3/etcdmain"
)

func main() { etcdmain.Main(os.Args) }
