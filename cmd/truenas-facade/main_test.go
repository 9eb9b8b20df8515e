package main

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/truenas-facade/truenas-facade/internal/fakenas"
)

// TestMain lets the tests run this binary as the facade itself.
func TestMain(m *testing.M) {
	if os.Getenv("RUN_AS_FACADE") != "" {
		main()
		return
	}
	m.Run()
}

func command(env []string, args ...string) *exec.Cmd {
	cmd := exec.Command(os.Args[0], args...)
	cmd.Env = append([]string{"RUN_AS_FACADE=1"}, env...)
	return cmd
}

func finish(env []string, args ...string) (output string, status int) {
	cmd := command(env, args...)
	text, _ := cmd.CombinedOutput() // the status tells
	return string(text), cmd.ProcessState.ExitCode()
}

type process struct {
	*exec.Cmd
	addr      string
	accessLog bytes.Buffer
	log       *bufio.Scanner // the lines after the start
}

func serve(t *testing.T, env []string, args ...string) *process {
	p := &process{Cmd: command(append(env, "LISTEN_ADDR=127.0.0.1:0"), args...)}
	p.Stdout = &p.accessLog
	stderr, err := p.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, p.Start())
	t.Cleanup(func() {
		_ = p.Process.Kill() // unless the test has ended it
		_ = p.Wait()
	})
	listening, lines := regexp.MustCompile(`"listening","addr":"([^"]+)"`), bufio.NewScanner(stderr)
	for lines.Scan() {
		if match := listening.FindStringSubmatch(lines.Text()); match != nil {
			p.addr, p.log = match[1], lines
			return p
		}
		t.Log(lines.Text())
	}
	t.Fatal("the facade did not start")
	return nil
}

func (p *process) get(t *testing.T, route, token string) string {
	request, err := http.NewRequest("GET", "http://"+p.addr+"/truenas/api/v2.0/"+route, nil)
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return string(body)
}

func startNAS(t *testing.T) (nas *fakenas.NAS, env []string) {
	nas = fakenas.New(fakenas.Releases[0], fakenas.Sample(), false)
	require.NoError(t, nas.Start())
	t.Cleanup(nas.Stop)
	// The values end as they do in an env file from Windows, or in a Secret made with echo.
	return nas, []string{"TRUENAS_URL=" + nas.URL() + "\r", "TRUENAS_TOKEN=" + fakenas.Key + "\n", "TLS_INSECURE=True\r", "LOG_LEVEL=INFO", "CACHE_MAX_AGE=1m\r", "TLS_CA_FILE="}
}

func TestScopesHoldHoweverTheyAreGiven(t *testing.T) {
	t.Parallel()
	_, env := startNAS(t)
	for _, p := range []*process{
		serve(t, env, "--allow.datasets=fast/vms,old backup"),
		serve(t, env, "--allow.datasets", "fast", "--allow.datasets", "old backup"),
		serve(t, append(env, "ALLOW_DATASETS=fast/vms, old backup\n")),
		serve(t, []string{"ALLOW_DATASETS=fast,old backup"}, "demo"),
		serve(t, nil, "demo", "--release=CORE", "--allow.datasets=fast,old backup"),
		serve(t, nil, "--allow.datasets=fast,old backup", "demo"),
	} {
		require.JSONEq(t, `[{"name":"fast"},{"name":"old backup"}]`, p.get(t, "pool?select=name", ""), p.Args)
	}
}

func TestAnEmptyRestrictionIsRefusedAndNotLifted(t *testing.T) {
	t.Parallel()
	_, env := startNAS(t)
	env = append(env, "LISTEN_ADDR=unusable") // so that a start ends too, with another message
	for _, flag := range []string{"allow.datasets", "allow.paths", "clients.file"} {
		out, status := finish(env, "--"+flag+"=")
		require.Equal(t, 1, status)
		require.Regexp(t, "--(allow|clients)", out)
		out, status = finish(append(env, envName(flag)+"= "))
		require.Equal(t, 1, status)
		require.Contains(t, out, envName(flag)+" is set but empty")
	}
}

func TestATokenIsNeverWiderThanAskedFor(t *testing.T) {
	t.Parallel()
	for _, flag := range []string{"routes", "datasets", "paths", "expires"} {
		out, status := finish(nil, "token", "--name=a", "--"+flag+"=")
		require.Equal(t, 1, status, out)
		require.NotContains(t, out, "0-tnf")
	}
	out, status := finish(nil, "token", "--name=a", "--allow.datasets=tank/apps", "--allow.paths=/mnt/tank/apps/web")
	require.Zero(t, status, out)
	require.Contains(t, out, "    datasets: [\"tank/apps\"]\n    paths: [\"/mnt/tank/apps/web\"]\n")
}

func TestTheKeyIsInNoHelpOrError(t *testing.T) {
	t.Parallel()
	_, env := startNAS(t)
	for _, args := range [][]string{
		{"--help"}, {"--truenas.token", fakenas.Key, "--help"}, {"check", "--help"}, {"--version"},
		{fakenas.Key}, {"check", fakenas.Key}, {"--truenas.tokn=" + fakenas.Key}, {"--truenas.token", "=", fakenas.Key},
	} {
		out, _ := finish(env, args...)
		require.NotEmpty(t, out)
		require.NotContains(t, out, fakenas.Key, args)
	}
}

func TestCheckAndHealthSetTheExitStatus(t *testing.T) {
	t.Parallel()
	_, env := startNAS(t)
	out, status := finish(env, "check")
	require.Zero(t, status, out)
	out, status = finish(env, "check", "--truenas.token=2-wrong")
	require.Equal(t, 1, status)
	require.Contains(t, out, "FAIL  login")

	p := serve(t, env)
	_, status = finish(nil, "health", "--listen.addr", p.addr)
	require.Zero(t, status)
	require.NoError(t, p.Process.Signal(syscall.SIGTERM))
	require.NoError(t, p.Wait())
	down, _ := startNAS(t) // unlike p's port, its port cannot go to another test
	down.Stop()
	_, status = finish(nil, "health", "--listen.addr", strings.TrimPrefix(down.URL(), "https://"))
	require.Equal(t, 1, status)
}

func TestSIGTERMDrainsAndFlushes(t *testing.T) {
	t.Parallel()
	nas, env := startNAS(t)
	p := serve(t, env)
	nas.Change(func(s *fakenas.State) {
		s.OnCall = func(c fakenas.Call) {
			if c.Options.Extra["is_upgraded"] == true {
				_ = p.Process.Signal(syscall.SIGTERM) // Wait shows that it came
				time.Sleep(300 * time.Millisecond)
			}
		}
	})
	require.Equal(t, "3", p.get(t, "pool?extra.is_upgraded=true&count=true", ""))
	require.NoError(t, p.Wait())
	require.Contains(t, p.accessLog.String(), `count=true HTTP/1.1" 200 1 `)
}

func TestAnIssuedTokenWorks(t *testing.T) {
	t.Parallel()
	cmd := command(nil, "token", "--name=kubeapps", "--datasets=fast/vms", "--routes=pool", "--expires=2999-01-01")
	var stderr strings.Builder
	cmd.Stderr = &stderr
	entry, err := cmd.Output()
	require.NoError(t, err)
	token := regexp.MustCompile(`0-tnf\w{26}`).FindString(stderr.String())
	require.NotContains(t, string(entry), token)
	file := filepath.Join(t.TempDir(), "clients.yaml")
	require.NoError(t, os.WriteFile(file, append([]byte("clients:\n"), entry...), 0o600))

	p := serve(t, nil, "demo", "--clients.file", file)
	require.JSONEq(t, `[{"name":"fast"}]`, p.get(t, "pool?select=name", token))
	require.Contains(t, p.get(t, "pool/dataset", token), "outside the client's scope")
}

func TestHangupRereadsTheFilesAndKeepsServing(t *testing.T) {
	t.Parallel()
	p := serve(t, nil, "demo")
	require.NoError(t, p.Process.Signal(syscall.SIGHUP))
	for p.log.Scan() && !strings.Contains(p.log.Text(), "rereading") {
		continue
	}
	require.Contains(t, p.log.Text(), "rereading the key file and the clients file")
	require.Equal(t, "3", p.get(t, "pool?count=true", ""))
}
