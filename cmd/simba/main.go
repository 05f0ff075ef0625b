// Simba runs commands under a lock, on a leader, on a schedule or by partition.
// See "simba help" and docs/command.md.
package main

import (
	"os"

	"github.com/simba-go/simba/cmd/simba/internal/cli"
	_ "github.com/simba-go/simba/cmd/simba/internal/quickstart" // acts as it initializes
)

func main() { os.Exit(cli.Main()) }
