//go:build unix

// Probe is the command that the end-to-end tests run under simba. It starts a
// child, and writes what happens to it in a journal.
package main

import (
	"encoding/json"
	"flag"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/simba-go/simba"
)

var (
	dir      = flag.String("dir", "", "the `directory` of the journal and the file locks")
	stubborn = flag.Bool("stubborn", false, "run on after TERM, INT and QUIT, and so does the child")
	linger   = flag.Duration("linger", 0, "how long to take over stopping")
	lifetime = flag.Duration("for", 5*time.Minute, "exit after this long, with the child unless that is stubborn")
	code     = flag.Int("exit", 0, "the exit code")
)

func main() {
	flag.Parse()
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGHUP)
	child := startChild()
	record("start")
	natural := time.After(*lifetime)
	for end := natural; ; {
		select {
		case sig := <-signals:
			record(sig.String())
			if sig != syscall.SIGHUP && !*stubborn {
				end = time.After(*linger)
			}
		case <-end:
			// After a signal, ending the child is simba's job.
			if end == natural && !*stubborn {
				check(child.Process.Kill())
				_ = child.Wait()
			}
			record("exit")
			os.Exit(*code)
		}
	}
}

// lock is kept from the garbage collector, which would close it.
var lock *os.File

// startChild shares a file lock with the child, so it is free only when both are gone.
func startChild() *exec.Cmd {
	var err error
	lock, err = os.Create(filepath.Join(*dir, simba.StoredName(os.Getenv("SIMBA_NAME"))+"."+os.Getenv("SIMBA_PARTITION")+".flock"))
	check(err)
	if syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil {
		record("overlap")
	}
	ignored := "HUP"
	if *stubborn {
		ignored += " TERM INT QUIT"
	}
	child := exec.Command("sh", "-c", "trap '' "+ignored+"; echo; exec sleep 300")
	child.ExtraFiles, child.Stderr = []*os.File{lock}, os.Stderr
	ready, err := child.StdoutPipe()
	check(err)
	check(child.Start())
	_, _ = ready.Read(make([]byte, 1))
	return child
}

func record(event string) {
	journal, err := os.OpenFile(filepath.Join(*dir, "journal"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	check(err)
	defer journal.Close()
	tick, _ := time.Parse(time.RFC3339, os.Getenv("SIMBA_SCHEDULED_AT"))
	check(json.NewEncoder(journal).Encode(struct {
		Event, Name                                 string
		At, Tick                                    time.Time
		PID, Guard, Node, Token, Partition, Attempt int
	}{
		event, os.Getenv("SIMBA_NAME"), time.Now(), tick,
		os.Getpid(), os.Getppid(), number("PROBE_NODE"), number("SIMBA_TOKEN"), number("SIMBA_PARTITION"), number("SIMBA_ATTEMPT"),
	}))
}

func number(variable string) int {
	n, _ := strconv.Atoi(os.Getenv(variable))
	return n
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
