package guard

import (
	"os"
	"runtime"
	"sync/atomic"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

func now() instant { return windows.DurationSinceBoot() }

// group is a job object that holds the guard, and so all that the command
// starts. Windows kills its members when the guard ends, however it ends.
type group struct {
	id      int
	events  chan os.Signal
	job     windows.Handle
	process *os.Process
	state   atomic.Pointer[os.ProcessState]
}

func newGroup(*startOrder, func()) *group { return &group{events: make(chan os.Signal, 1)} }

func (g *group) start(path string, args []string) (err error) {
	if err := g.enterJob(); err != nil {
		return err
	}
	g.process, err = os.StartProcess(path, args, &os.ProcAttr{
		Files: []*os.File{os.Stdin, os.Stdout, os.Stderr},
		Sys:   &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP},
	})
	if err != nil {
		return err
	}
	g.id = g.process.Pid
	go func() {
		state, _ := g.process.Wait()
		g.state.Store(state)
		g.events <- nil
	}()
	return nil
}

func (g *group) enterJob() (err error) {
	if g.job, err = windows.CreateJobObject(nil, nil); err != nil {
		return err
	}
	limit := new(windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION)
	limit.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	var pinned runtime.Pinner
	pinned.Pin(limit)
	defer pinned.Unpin()
	_, err = windows.SetInformationJobObject(g.job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(limit)), uint32(unsafe.Sizeof(*limit)))
	if err != nil {
		return err
	}
	return windows.AssignProcessToJobObject(g.job, windows.CurrentProcess())
}

// members lists the job's processes other than the guard: in a huge job, some of them.
func (g *group) members() (ids []uint32) {
	list := new(struct {
		assigned, listed uint32
		ids              [1024]uintptr
	})
	var pinned runtime.Pinner
	pinned.Pin(list)
	defer pinned.Unpin()
	_ = windows.QueryInformationJobObject(g.job, windows.JobObjectBasicProcessIdList,
		uintptr(unsafe.Pointer(list)), uint32(unsafe.Sizeof(*list)), nil)
	for _, id := range list.ids[:list.listed] {
		if int(id) != os.Getpid() {
			ids = append(ids, uint32(id))
		}
	}
	return ids
}

func (g *group) poll() *ending {
	if state := g.state.Load(); state != nil {
		return &ending{status: state.ExitCode()}
	}
	return nil
}

func (g *group) empty(Leave) bool { return len(g.members()) == 0 }

func (g *group) leftovers(Leave) (names string, onlyDaemons bool) { return unnamedLeftovers, false }

func (g *group) typed() syscall.Signal { return 0 }

func (g *group) signal(syscall.Signal) {}

// terminate sends Ctrl-Break, the only request to stop that reaches one group.
func (g *group) terminate(syscall.Signal, Leave) {
	_ = windows.GenerateConsoleCtrlEvent(windows.CTRL_BREAK_EVENT, uint32(g.id))
}

func (g *group) kill(Leave) {
	for _, id := range g.members() {
		if process, err := windows.OpenProcess(windows.PROCESS_TERMINATE, false, id); err == nil {
			_ = windows.TerminateProcess(process, uint32(SignalStatus(syscall.SIGKILL)))
			_ = windows.CloseHandle(process)
		}
	}
}

func (g *group) resume() {}

func (g *group) interrupted(os.Signal) bool { return false }

func (g *group) close() {}
