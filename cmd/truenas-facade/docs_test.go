package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/truenas-facade/truenas-facade/internal/app"
	"github.com/truenas-facade/truenas-facade/internal/fakenas"
)

func readDoc(t *testing.T, file string) string {
	text, err := os.ReadFile(file)
	require.NoError(t, err)
	return string(text)
}

// An example is a console block that uses curl. Each "$ " line is a command, followed by what it prints.
// A line "<!-- examples: SETUP FLAG... -->" selects an entry of exampleSetups and the facade's flags for
// the rest of its page. Without one, the setup is "demo".
var (
	directiveOrBlock = regexp.MustCompile("(?ms)^<!-- examples: ([^\n]*) -->$|^```console\n(.*?)^```$")
	commandAndOutput = regexp.MustCompile(`(?m)^\$ ((?:.*\\\n)*.*)\n((?:[^$\n].*\n)*)`)
	curlLine         = regexp.MustCompile(`(?m)^[\s$]*curl `)
)

const (
	exampleAddress = "localhost:8080"
	exampleNewKey  = "2-RotatedKeyRotatedKeyRotatedKeyRotatedKeyRotatedKeyRotatedKey0000"
)

// exampleSetups start a facade for a block that runs in directory, and return its address.
var exampleSetups = map[string]func(t *testing.T, directory string, flags []string) (address string){
	"demo": func(t *testing.T, _ string, flags []string) string {
		return serve(t, nil, append([]string{"demo"}, flags...)...).addr
	},
	"pool-degrades": startWithDegradingPool,
	"key-file":      startWithKeyFile,
}

// startWithDegradingPool degrades the pool tank at the facade's first 304.
func startWithDegradingPool(t *testing.T, _ string, flags []string) string {
	nas, env := startNAS(t)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: serve(t, env, flags...).addr})
	proxy.ModifyResponse = func(response *http.Response) error {
		if response.StatusCode == http.StatusNotModified {
			nas.Degrade()
		}
		return nil
	}
	server := httptest.NewServer(proxy)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// startWithKeyFile reads the key from the file "key", and logs to "facade.log". The NAS also accepts
// $NEW_KEY, and deletes the old key as soon as the facade has switched.
func startWithKeyFile(t *testing.T, directory string, flags []string) string {
	nas, _ := startNAS(t)
	nas.Change(func(s *fakenas.State) { s.OtherKeys = []string{exampleNewKey} })
	keyFile := filepath.Join(directory, "key")
	require.NoError(t, os.WriteFile(keyFile, []byte(fakenas.Key), 0o600))
	logFile, err := os.Create(filepath.Join(directory, "facade.log"))
	require.NoError(t, err)
	env := []string{"TRUENAS_URL=" + nas.URL(), "TRUENAS_TOKEN_FILE=" + keyFile, "TLS_INSECURE=true"}
	facade := serve(t, env, flags...)
	go func() {
		defer logFile.Close()
		for facade.log.Scan() {
			if strings.Contains(facade.log.Text(), "switched to the new key") {
				nas.Change(func(s *fakenas.State) { s.Key = "" })
			}
			fmt.Fprintln(logFile, facade.log.Text())
		}
	}()
	return facade.addr
}

// runExample runs a block's commands in one shell, in an empty directory, against a facade of its own.
func runExample(t *testing.T, directive, block string) {
	require.Contains(t, block, exampleAddress)
	arguments := strings.Fields(directive)
	require.Contains(t, exampleSetups, arguments[0])
	directory := t.TempDir()
	address := exampleSetups[arguments[0]](t, directory, arguments[1:])

	var commands, expected []string
	for _, match := range commandAndOutput.FindAllStringSubmatch(block, -1) {
		commands = append(commands, strings.ReplaceAll(match[1], exampleAddress, address))
		expected = append(expected, strings.TrimSpace(match[2]))
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	shell := exec.CommandContext(ctx, "sh", "-ec", strings.Join(commands, "\nprintf '\\0'\n"))
	var stderr strings.Builder
	shell.Dir, shell.Stderr = directory, &stderr
	shell.Env = append(os.Environ(), "NEW_KEY="+exampleNewKey)
	stdout, err := shell.Output()
	require.NoError(t, err, "%s\n%s", block, &stderr)

	var actual []string
	for output := range strings.SplitSeq(string(stdout), "\x00") {
		actual = append(actual, strings.TrimSpace(output))
	}
	require.Equal(t, expected, actual, block)
}

func TestEachCurlExamplePrintsWhatTheDocsSay(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob("../../docs/*.md")
	require.NoError(t, err)
	exampleCount := 0
	for _, file := range append(files, "../../README.md") {
		text := readDoc(t, file)
		require.NotRegexp(t, curlLine, directiveOrBlock.ReplaceAllString(text, ""), "%s: curl outside a console block", file)
		currentDirective := "demo"
		for _, match := range directiveOrBlock.FindAllStringSubmatch(text, -1) {
			if match[1] != "" {
				currentDirective = match[1]
			}
			directive, block := currentDirective, match[2]
			if !strings.Contains(block, "curl ") {
				continue
			}
			exampleCount++
			t.Run(filepath.Base(file), func(t *testing.T) {
				t.Parallel()
				runExample(t, directive, block)
			})
		}
	}
	require.NotZero(t, exampleCount)
}

func TestEachSettingIsDocumented(t *testing.T) {
	page := readDoc(t, "../../docs/settings.md")
	for _, flag := range flags(&app.Settings{}) {
		require.Contains(t, page, "| `--"+flag.Names()[0]+"` |")
	}
}
