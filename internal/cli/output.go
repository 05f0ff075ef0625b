package cli

import (
	"bufio"
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/simba-go/simba/internal/guard"
)

const (
	// maxLineBytes is where a line is cut into pieces.
	maxLineBytes = 64 << 10
	// strayWait is how long a process that has left its command's group may hold
	// up the end of a run, by keeping the pipes open.
	strayWait = time.Second
)

// output passes commands' lines on, each marked with the name of its lease.
type output struct{ stdout, stderr lineWriter }

// A lineWriter writes a line in one call, so that lines never mix. It drops what
// cannot be written: a log reader that has gone is no reason to stop a job.
type lineWriter func(name string, line []byte)

func newOutput(json bool) *output {
	stdout := os.Stdout
	outInfo, _ := os.Stdout.Stat()
	errInfo, _ := os.Stderr.Stat()
	if os.SameFile(outInfo, errInfo) {
		// A pipe mixes long writes, unless they take turns under one File's lock.
		stdout = os.Stderr
	}
	if json {
		return &output{jsonLines(stdout, "stdout"), jsonLines(os.Stderr, "stderr")}
	}
	return &output{textLines(stdout), textLines(os.Stderr)}
}

func textLines(w io.Writer) lineWriter {
	return func(name string, line []byte) { _, _ = io.WriteString(w, name+" | "+string(line)+"\n") }
}

func jsonLines(w io.Writer, stream string) lineWriter {
	log := slog.New(slog.NewJSONHandler(w, nil))
	return func(name string, line []byte) { log.Info(string(line), "name", name, "stream", stream) }
}

// capture gives a command streams of its own, with no input. Call finish when
// the command has ended: it waits until the last lines have been written.
func (o *output) capture(cmd *guard.Command, name string) (finish func(context.Context), err error) {
	var (
		relays  sync.WaitGroup
		writing atomic.Int32
	)
	pipeTo := func(write lineWriter) (*os.File, error) {
		r, w, err := os.Pipe()
		if err != nil {
			return nil, err
		}
		relays.Go(func() {
			defer r.Close()
			eachLine(r, func(line []byte) {
				writing.Add(1)
				defer writing.Add(-1)
				write(name, line)
			})
		})
		return w, nil
	}
	stdin, inErr := os.Open(os.DevNull)
	stdout, outErr := pipeTo(o.stdout)
	stderr, errErr := pipeTo(o.stderr)
	closeOurEnds := func() { _, _, _ = stdin.Close(), stdout.Close(), stderr.Close() }
	if err := errors.Join(inErr, outErr, errErr); err != nil {
		closeOurEnds()
		return nil, err
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, stderr

	return func(ctx context.Context) {
		closeOurEnds()
		done := make(chan struct{})
		go func() { relays.Wait(); close(done) }()
		for {
			select {
			case <-done:
				return
			case <-time.After(strayWait):
			}
			// While our own reader stalls, further runs would only pile up pipes.
			if writing.Load() == 0 || ctx.Err() != nil {
				return
			}
		}
	}, nil
}

// eachLine reads to the end, and gives a line that is too long in pieces.
func eachLine(r io.Reader, yield func(line []byte)) {
	const window = maxLineBytes + len("\r\n")
	scanner := bufio.NewScanner(r)
	scanner.Buffer(nil, window)
	scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		advance, line, err := bufio.ScanLines(data, atEOF || len(data) == window)
		if len(line) > maxLineBytes {
			advance = maxLineBytes
			for advance > maxLineBytes-utf8.UTFMax+1 && !utf8.RuneStart(data[advance]) {
				advance--
			}
			line = data[:advance]
		}
		return advance, line, err
	})
	for scanner.Scan() {
		yield(scanner.Bytes())
	}
}
