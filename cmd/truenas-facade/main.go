// Command truenas-facade serves a small, typed, read-only HTTP API in front of TrueNAS.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/urfave/cli/v3"

	"github.com/truenas-facade/truenas-facade/internal/app"
	"github.com/truenas-facade/truenas-facade/internal/authn"
	"github.com/truenas-facade/truenas-facade/internal/check"
	"github.com/truenas-facade/truenas-facade/internal/demo"
	"github.com/truenas-facade/truenas-facade/internal/policy"
	"github.com/truenas-facade/truenas-facade/internal/resource"
)

// version is set by .goreleaser.yaml. Other builds have Go's own.
var version string

func main() {
	signal.Ignore(syscall.SIGPIPE) // a closed log must not end the process
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal does not wait for the drain
	if err := run(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "truenas-facade:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		version = info.Main.Version
	}
	facade := app.App{Settings: app.NewSettings(), AccessLog: os.Stdout, Log: os.Stderr}
	root := &cli.Command{
		Name: "truenas-facade", Usage: "a small, typed, read-only HTTP API in front of TrueNAS", Version: version,
		Flags:  flags(&facade.Settings),
		Action: func(ctx context.Context, _ *cli.Command) error { return runServer(ctx, facade) },
		Commands: []*cli.Command{
			{
				Name: "demo", Usage: "serve in front of a simulated NAS",
				Flags: []cli.Flag{&cli.StringFlag{Name: "release", Value: demo.DefaultRelease, Usage: "the TrueNAS release to play: " + demo.Releases()}},
				Action: func(ctx context.Context, cmd *cli.Command) error {
					facade.Reloads = notifyOnHangup()
					return demo.Run(ctx, facade, cmd.String("release"), os.Stderr)
				},
			},
			{
				Name: "check", Usage: "try each step of reaching the NAS with these settings",
				Flags: []cli.Flag{&cli.BoolFlag{Name: "token-stdin", Usage: "read a client's token from standard input, and explain its scope instead"}},
				Action: func(ctx context.Context, cmd *cli.Command) error {
					if cmd.Bool("token-stdin") {
						return check.ExplainToken(ctx, facade.Settings, os.Stdin, os.Stdout)
					}
					return check.Run(ctx, facade.Settings, os.Stdout)
				},
			},
			{
				Name: "health", Usage: "exit 0 if the facade at --listen.addr is alive, for container health checks",
				Action: func(ctx context.Context, _ *cli.Command) error {
					return check.Alive(ctx, facade.ListenAddr, facade.ListenCert != "")
				},
			},
			tokenCommand(),
		},
	}
	for _, cmd := range append(root.Commands, root) {
		cmd.Before = rejectInvalidArguments
		cmd.OnUsageError = func(_ context.Context, _ *cli.Command, err error, _ bool) error {
			return fmt.Errorf("%w; see --help", err)
		}
	}
	if err := normalizeEnvironment(root.Flags); err != nil {
		return err
	}
	return root.Run(ctx, os.Args)
}

func rejectInvalidArguments(ctx context.Context, cmd *cli.Command) (context.Context, error) {
	if cmd.Args().Present() && cmd.Command(cmd.Args().First()) == nil {
		return ctx, errors.New("an argument is neither a command nor a flag; see --help") // not shown: it may be the key
	}
	for _, restriction := range []string{"clients.file", "expires"} {
		if cmd.IsSet(restriction) && cmd.String(restriction) == "" {
			return ctx, fmt.Errorf("--%s is empty; give it a value, or leave it out", restriction)
		}
	}
	return ctx, nil
}

// runServer configures the garbage collector, and runs the facade.
func runServer(ctx context.Context, facade app.App) error {
	if limit := facade.MemoryLimit(); limit > 0 {
		debug.SetMemoryLimit(min(limit, debug.SetMemoryLimit(-1))) // a lower GOMEMLIMIT stays; -1 only reads it
	}
	// The ballast makes collections rarer while the caches are small, which gives about 7% more small hits a
	// second. Its pages are never touched, and unlike a higher GOGC it adds only its size to a large heap.
	ballast := make([]byte, 8<<20)
	defer runtime.KeepAlive(ballast)
	facade.Reloads = notifyOnHangup()
	return facade.Run(ctx)
}

func notifyOnHangup() <-chan os.Signal {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	return hangups
}

func tokenCommand() *cli.Command {
	var entry authn.Entry
	// Without the alias, the server's flag would be accepted here and leave the token unlimited.
	limit := func(name string, value *[]string, usage string) cli.Flag {
		return &cli.StringSliceFlag{Name: name, Aliases: []string{"allow." + name}, Action: assign(value), Usage: usage}
	}
	return &cli.Command{
		Name: "token", Usage: "make a client token (on stderr) and its entry for the clients file (on stdout)",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "name", Required: true, Destination: &entry.Name, Usage: "the client's name in the access log"},
			limit("routes", &entry.Routes, "route names, as in --allow.routes (default: "+strings.Join(resource.ListRoutes(true), ", ")+")"),
			limit("datasets", &entry.Datasets, "dataset subtrees (default: those in --paths, or else the instance's)"),
			limit("paths", &entry.Paths, "directories (default: the datasets' directories)"),
			limit("user-properties", &entry.UserProperties, "names or globs (default: none)"),
			&cli.StringFlag{Name: "expires", Destination: &entry.Expires, Usage: "a date such as 2030-12-31, or an RFC 3339 time (default: never)"},
		},
		Action: func(context.Context, *cli.Command) error {
			// The instance's scope is not known here, so the entry is checked against the widest.
			widest, _ := resource.NewInstanceScope(policy.Grant{Routes: resource.ListRoutes(false), Paths: []string{"/"}, UserProperties: []string{"*"}})
			token, lines, err := entry.Issue(widest)
			if err == nil {
				fmt.Fprintf(os.Stderr, "The token, which is stored nowhere:\n\n  %s\n\nStandard output has its entry, for the list under `clients:`.\n", token)
				_, err = fmt.Print(lines)
			}
			return err
		},
	}
}

func assign(target *[]string) func(context.Context, *cli.Command, []string) error {
	return func(_ context.Context, _ *cli.Command, values []string) error {
		*target = append([]string{}, values...)
		return nil
	}
}
