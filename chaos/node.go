package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/simba-go/simba/chaos/internal/history"
	"github.com/simba-go/simba/chaos/internal/worker"
	"github.com/simba-go/simba/internal/testing/faultproxy"
)

// node is a worker's place in the run: its links to the store, and its latest process.
type node struct {
	run     *run
	config  worker.Config
	links   []*faultproxy.Proxy
	process *process
	// isOlder says that it runs the first release.
	isOlder bool
}

type process struct {
	*exec.Cmd
	stdin            io.Writer
	started, resting chan struct{}
	ended            chan struct{}
	killed, asked    atomic.Bool
	// arrived is called once it has had a session, or has ended.
	arrived func()
}

// connect gives the node a proxy of its own to each server.
func (n *node) connect(s *store) error {
	var addrs []string
	for _, addr := range s.addrs {
		link, err := faultproxy.Start(addr)
		if err != nil {
			return err
		}
		n.links, addrs = append(n.links, link), append(addrs, link.Addr())
	}
	if s.disguise != nil {
		replacer, err := s.disguise(s.addrs, addrs)
		if err != nil {
			return err
		}
		for _, link := range n.links {
			link.Rewrite(replacer)
		}
	}
	n.config.Store = withParams(s.url(addrs), n.run.params)
	return nil
}

func withParams(url, params string) string {
	switch {
	case params == "":
		return url
	case strings.Contains(url, "?"):
		return url + "&" + params
	}
	return url + "?" + params
}

func (n *node) program() (path string, config []byte, err error) {
	if n.isOlder {
		config, err = json.Marshal(n.olderConfig())
		return n.run.rollFrom, config, err
	}
	path, pathErr := os.Executable()
	config, err = json.Marshal(n.config)
	return path, config, errors.Join(pathErr, err)
}

func (n *node) start(ctx context.Context) error {
	n.config.Life++
	program, config, err := n.program()
	if err != nil {
		return err
	}
	log, err := os.Create(filepath.Join(n.run.dir, fmt.Sprintf("%s.%d.log", n.config.Name, n.config.Life)))
	if err != nil {
		return err
	}
	defer log.Close()
	p := &process{Cmd: exec.Command(program), started: make(chan struct{}), resting: make(chan struct{}), ended: make(chan struct{})}
	p.Env, p.Stderr, p.SysProcAttr = append(os.Environ(), worker.Variable+"="+string(config)), log, workerAttributes()
	if p.stdin, err = p.StdinPipe(); err != nil {
		return err
	}
	stdout, err := p.StdoutPipe()
	if err != nil {
		return err
	}
	n.run.newcomers.RLock()
	p.arrived = sync.OnceFunc(n.run.newcomers.RUnlock)
	if err := p.Start(); err != nil {
		p.arrived()
		return err
	}
	n.process = p
	go n.follow(p, stdout, filepath.Base(log.Name()))
	n.expect(ctx, p.started, "start")
	return nil
}

func (n *node) follow(p *process, stdout io.Reader, log string) {
	defer close(p.ended)
	defer p.arrived()
	for lines := json.NewDecoder(stdout); ; {
		var e history.Event
		if err := lines.Decode(&e); err != nil {
			if !errors.Is(err, io.EOF) {
				n.fail("printed something other than an event: %v", err)
				_ = p.Process.Kill() // It may have ended already.
			}
			break
		}
		n.run.record(e)
		switch e.Kind {
		case history.Started:
			close(p.started)
		case history.Connected:
			p.arrived()
		case history.Resting:
			close(p.resting)
		}
	}
	err := p.Wait()
	if expected := p.killed.Load() && !p.ProcessState.Exited() || p.asked.Load() && err == nil; !expected {
		n.fail("ended with %v; see %s", p.ProcessState, log)
	}
}

func (n *node) fail(format string, args ...any) {
	n.run.record(history.Event{Kind: history.Failed, Worker: n.config.Name, Text: fmt.Sprintf(format, args...)})
}

// expect ends a worker that hangs with SIGQUIT, which puts its stacks in its log.
func (n *node) expect(ctx context.Context, done <-chan struct{}, verb string) {
	select {
	case <-done:
	case <-n.process.ended:
	case <-ctx.Done():
	case <-time.After(n.run.patience):
		n.fail("did not %s in %v", verb, n.run.patience)
		n.signal(syscall.SIGQUIT)
		<-n.process.ended
	}
}

func (n *node) signal(sig syscall.Signal) {
	_ = n.process.Process.Signal(sig) // If it has ended, follow has said so.
}

func (n *node) kill() {
	n.process.killed.Store(true)
	n.signal(syscall.SIGKILL)
	<-n.process.ended
}

func (n *node) terminate(ctx context.Context) {
	n.process.asked.Store(true)
	n.signal(syscall.SIGTERM)
	n.expect(ctx, n.process.ended, "exit")
}

func (n *node) rest(ctx context.Context) {
	_, _ = n.process.stdin.Write([]byte{'\n'}) // If it has ended, follow has said so.
	n.expect(ctx, n.process.resting, "stop its work")
}

func (n *node) close() {
	if n.process != nil {
		n.kill()
	}
	for _, link := range n.links {
		link.Close()
	}
}
