package cli

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
)

// flockOptions are flock(1)'s long options, each with lock's name for it.
var flockOptions = map[string]string{
	"nb": "nonblock", "nonblocking": "nonblock", "timeout": "wait", "wait": "wait", "shared": "shared", "exclusive": "exclusive",
	"unlock": "unlock", "conflict-exit-code": "conflict-exit-code", "close": "close", "no-fork": "no-fork",
	"verbose": "verbose", "help": "help", "version": "version",
}

// flockSpelling lets an option of flock(1) be cut short while it stays unambiguous among
// those, as getopt_long(3) does. Our own flags must be written out.
func flockSpelling(_ *pflag.FlagSet, name string) pflag.NormalizedName {
	var meant []string
	for option, ours := range flockOptions {
		if strings.HasPrefix(option, name) {
			meant = append(meant, ours)
		}
	}
	// "e" is the long name that -e must have.
	if len(meant) == 1 && name != "e" {
		name = meant[0]
	}
	return pflag.NormalizedName(name)
}

// addFlockFlags adds flock(1)'s choice between shared and exclusive, of which the last
// counts, and those of its flags that change nothing or cannot work.
func addFlockFlags(flags *pflag.FlagSet, shared *bool) {
	choose := func(isShared bool) func(string) error {
		return func(value string) error {
			on, err := strconv.ParseBool(value)
			*shared = on == isShared
			return err
		}
	}
	flags.SetNormalizeFunc(flockSpelling)
	flags.BoolP("version", "V", false, "print the version")
	flags.BoolFuncP("shared", "s", "hold the lock beside other shared holders, but no exclusive one", choose(true))
	flags.BoolFuncP("exclusive", "x", "take an exclusive lock, as is the default (also -e)", choose(false))
	flags.BoolP("no-fork", "F", false, "no effect: simba stays to renew the lease, and passes signals on")
	// Every flag needs a long name.
	flags.BoolFuncP("e", "e", "", choose(false))
	flags.BoolP("unlock", "u", false, "")
	for _, name := range []string{"e", "unlock"} {
		flags.Lookup(name).Hidden = true
	}
}

// refuseFlockForms adds, to the outcome of reading the arguments, the uses of flock(1)
// that lock cannot serve.
func refuseFlockForms(flags *pflag.FlagSet, args []string, err error) error {
	switch {
	case err != nil && !errors.Is(err, errNoCommand):
		return err
	case flags.Changed("unlock"):
		return errors.New("-u: the lock is released when the command ends; to take one from its holder, see 'simba release'")
	case err != nil && strings.Trim(args[0], "0123456789") == "":
		return fmt.Errorf("%w, and a file descriptor cannot be locked: a lease lasts only while simba renews it, "+
			"so run the script under it, as in 'simba lock NAME ./script'", errNoCommand)
	}
	return err
}
