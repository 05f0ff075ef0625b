package guard

import (
	"bytes"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// clockTick is the unit of the times in /proc.
const clockTick = 10 * time.Millisecond

// descendants lists the children of root that pass the test, and all below them.
func descendants(root int, test func(child member) bool) (found []member, known bool) {
	entries, err := os.ReadDir("/proc")
	if err != nil || !procIsOurs() {
		return nil, false
	}
	session, _ := unix.Getsid(0)
	children := map[int][]member{}
	for _, entry := range entries {
		if m, ok := readMember(entry.Name(), session); ok && (m.parent != root || test(m)) {
			children[m.parent] = append(children[m.parent], m)
		}
	}
	adopt := func(parent member) {
		for _, child := range children[parent.pid] {
			child.guarded = parent.guarded || isGuard(child.pid)
			found = append(found, child)
		}
		delete(children, parent.pid) // An id that was reused during the reading could close a loop.
	}
	adopt(member{pid: root})
	for i := 0; i < len(found); i++ {
		adopt(found[i])
	}
	return found, true
}

// readMember reads "PID (NAME) STATE PARENT GROUP SESSION …", as proc_pid_stat(5) gives it.
func readMember(id string, ourSession int) (m member, ok bool) {
	pid, err := strconv.Atoi(id)
	if err != nil {
		return m, false
	}
	stat, _ := os.ReadFile("/proc/" + id + "/stat")
	// The name may hold spaces and brackets.
	from, to := bytes.IndexByte(stat, '('), bytes.LastIndexByte(stat, ')')
	fields := strings.Fields(string(stat[to+1:]))
	if from < 0 || to < from || len(fields) < 20 {
		return m, false
	}
	number := func(field int) int {
		n, _ := strconv.Atoi(fields[field])
		return n
	}
	return member{
		pid: pid, name: string(stat[from+1 : to]), zombie: fields[0] == "Z", stopped: fields[0] == "T", parent: number(1), group: number(2),
		daemon: number(3) != ourSession, startedAt: instant(number(19)+1) * clockTick, // rounded up
	}, true
}

// guardOf finds the guard whose command leads a process group.
func guardOf(group int) (pid int, found bool) {
	leader, ok := readMember(strconv.Itoa(group), 0)
	return leader.parent, ok && procIsOurs() && isGuard(leader.parent)
}

// holderIsStopped is for the guard, whose parent the holder is.
func holderIsStopped() bool {
	holder, ok := readMember(strconv.Itoa(os.Getppid()), 0)
	return ok && holder.stopped && procIsOurs()
}

// procIsOurs is false without /proc, or if that numbers the processes of another PID namespace.
func procIsOurs() bool {
	self, _ := os.Readlink("/proc/self")
	return self == strconv.Itoa(os.Getpid())
}

func isGuard(pid int) bool {
	args, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/cmdline")
	return bytes.HasPrefix(args, []byte(processName+"\x00"))
}
