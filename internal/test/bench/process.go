package main

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

// The benchmark's own process, with the NAS and all clients, runs on clientCore.
const serverCore, clientCore, bothCores = "0", "1", "0,1"

var cleanups struct {
	sync.Mutex
	functions []func()
}

func addCleanup(cleanup func()) {
	cleanups.Lock()
	defer cleanups.Unlock()
	cleanups.functions = append(cleanups.functions, cleanup)
}

// stopAll stops every process and NAS. It also frees their memory, so that the next part does not pay for that.
func stopAll() {
	cleanups.Lock()
	defer cleanups.Unlock()
	httpClient.CloseIdleConnections() // a server's shutdown waits for those that never sent a request
	for _, cleanup := range slices.Backward(cleanups.functions) {
		cleanup()
	}
	cleanups.functions = nil
	debug.FreeOSMemory()
}

// taskGroup runs goroutines, and passes the first panic on to the one that waits.
type taskGroup struct{ group errgroup.Group }

func (g *taskGroup) start(task func()) { g.group.Go(func() error { return capturePanic(task) }) }
func (g *taskGroup) wait()             { check(g.group.Wait()) }

func runConcurrently[T any](items []T, task func(index int, item T)) {
	var tasks taskGroup
	for index, item := range items {
		tasks.start(func() { task(index, item) })
	}
	tasks.wait()
}

// runCommand returns the standard output.
func runCommand(name string, args ...string) string {
	cmd := exec.Command(name, args...)
	cmd.Stderr = os.Stderr
	output, err := cmd.Output()
	if err != nil {
		panic(fmt.Errorf("%v: %w", cmd, err))
	}
	return string(output)
}

// process is a server, with a directory for its configuration and its output.
type process struct {
	directory, address string
	pid                int
}

func newProcess() *process {
	directory := must(os.MkdirTemp(scratchDirectory, ""))
	check(os.Chmod(directory, 0o755))
	addCleanup(func() { check(os.RemoveAll(directory)) })
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	return &process{directory: directory, address: listener.Addr().String()}
}

func (p *process) writeFile(name string, content []byte) (path string) {
	path = filepath.Join(p.directory, name)
	check(os.WriteFile(path, content, 0o644))
	return path
}

// start returns when command listens on p.address. Its environment has no GOMEMLIMIT and no facade setting.
func (p *process) start(cores string, command ...string) {
	cmd := exec.Command("taskset", append([]string{"-c", cores}, command...)...)
	stdout, stderr := must(os.Create(filepath.Join(p.directory, "stdout"))), must(os.Create(filepath.Join(p.directory, "stderr")))
	defer stdout.Close()
	defer stderr.Close()
	cmd.Stdout, cmd.Stderr, cmd.Env = stdout, stderr, []string{"PATH=" + os.Getenv("PATH")}
	check(cmd.Start())
	p.pid = cmd.Process.Pid
	addCleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM) // it may have exited already
		_ = cmd.Wait()
	})
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if conn, err := net.Dial("tcp", p.address); err == nil {
			check(conn.Close())
			return
		}
	}
	panic(fmt.Errorf("%s does not listen on %s: %s", command[0], p.address, p.readLog()))
}

func (p *process) readLog() string {
	return string(must(os.ReadFile(filepath.Join(p.directory, "stderr"))))
}

// readPeakRSS returns MiB.
func (p *process) readPeakRSS() float64 {
	match := regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", p.pid))))
	if match == nil {
		panic(fmt.Errorf("process %d has exited: %s", p.pid, p.readLog()))
	}
	return must(strconv.ParseFloat(string(match[1]), 64)) / 1024
}
