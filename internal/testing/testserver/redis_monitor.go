package testserver

import (
	"bufio"
	"net"
	"regexp"
	"strings"
	"testing"
)

// scriptCall matches a line of MONITOR, up to a script call's number of keys.
var scriptCall = regexp.MustCompile(`(?i)\] "eval(?:sha)?(?:_ro)?" "(?:[^"\\]|\\.)*" "(\d+)"`)

// MonitorRedisScripts watches the script calls that the servers run from now on. The
// result ends that, counts those that had a key, and lists the others.
func MonitorRedisScripts(t testing.TB, servers ...*Server) func() (keyed int, keyless []string) {
	t.Helper()
	const end = "the-monitor-ends-here"
	feeds := make([]*bufio.Reader, len(servers))
	for i, s := range servers {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", s.Addr())
		Check(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		_, err = conn.Write([]byte("MONITOR\r\n"))
		Check(t, err)
		feeds[i] = bufio.NewReader(conn)
		_, err = feeds[i].ReadString('\n')
		Check(t, err)
	}
	return func() (keyed int, keyless []string) {
		t.Helper()
		for i, s := range servers {
			_, err := RedisDo(t.Context(), s, "ECHO", end)
			for line := ""; err == nil && !strings.Contains(line, end); line, err = feeds[i].ReadString('\n') {
				switch call := scriptCall.FindStringSubmatch(line); {
				case call == nil:
				case call[1] == "0":
					keyless = append(keyless, line)
				default:
					keyed++
				}
			}
			Check(t, err)
		}
		return keyed, keyless
	}
}
