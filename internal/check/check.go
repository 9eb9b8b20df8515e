// Package check tests each step of serving from a NAS, and prints what to change where one fails.
package check

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/truenas-facade/truenas-facade/internal/app"
	"github.com/truenas-facade/truenas-facade/internal/resource"
	"github.com/truenas-facade/truenas-facade/internal/truenas"
)

// ErrFailed means that Run has printed a failure.
var ErrFailed = errors.New("the check failed")

type checker struct {
	config     *app.Config
	nas        *truenas.Client
	store      *resource.Store
	out        io.Writer
	hasFailure bool
}

// Run validates settings as serving does, and prints a line for each step. Once the key is
// accepted, a failed step does not prevent the later ones.
func Run(ctx context.Context, settings app.Settings, out io.Writer) error {
	// A new user has no key yet, and runs check for the commands that create one.
	hasKey := settings.Token != "" || settings.TokenFile != ""
	if !hasKey {
		settings.Token = "0-placeholder" // no step before the login sends it
	}
	config, err := settings.Validate(io.Discard)
	if err != nil {
		return err
	}
	// The scope steps then share one dataset query.
	config.Store.MinLatency, config.Store.MaxAge = 0, time.Hour
	c := &checker{config: config, nas: truenas.New(config.Upstream), out: out}
	c.store = resource.NewStore(config.Store, c.nas)
	defer c.store.Close()
	defer c.nas.Close()

	c.checkIssuers(ctx)
	if !c.runStep(ctx, "reach", c.checkTCP) || !c.runStep(ctx, "certificate", c.checkCertificate) ||
		!c.runStep(ctx, "protocol", c.checkProtocol) {
		return ErrFailed
	}
	if !hasKey {
		c.printLine("FAIL", "login", "no key is set; give it as --truenas.token or --truenas.token-file")
		c.printKeyAdvice(ctx, false)
		return ErrFailed
	}
	isLoggedIn, err := c.login(ctx)
	if c.printResult("login", "the key is accepted", err) {
		if isLoggedIn && config.Upstream.User == "" {
			c.printLine("note", "login",
				"set --truenas.user to the key's user: TrueNAS 28 marks the login without it as removed")
		}
		c.checkUpstreams(ctx)
		c.checkScopes(ctx)
	}
	if cause, ok := errors.AsType[*truenas.Error](err); !ok || cause.Kind == truenas.KeyRefused {
		c.printKeyAdvice(ctx, err == nil)
	}
	if c.hasFailure {
		return ErrFailed
	}
	return nil
}

func (c *checker) runStep(ctx context.Context, name string, step func(context.Context) (string, error)) bool {
	text, err := step(ctx)
	return c.printResult(name, text, err)
}

// printResult prints err if it is not nil, and text otherwise. It returns whether err is nil.
func (c *checker) printResult(name, text string, err error) bool {
	if err != nil {
		c.hasFailure = true
		c.printLine("FAIL", name, err.Error())
	} else {
		c.printLine("ok", name, text)
	}
	return err == nil
}

func (c *checker) printLine(status, name, text string) {
	fmt.Fprintf(c.out, "%-4s  %-18s  %s\n", status, name, text)
}

// checkScopes fails for each scope that names a dataset or a path that the NAS does not have.
func (c *checker) checkScopes(ctx context.Context) {
	scopeChecker := c.store.NewScopeChecker(ctx)
	for _, named := range c.config.ListScopes() {
		if datasets, paths := named.Scope.DeclaredRoots(); len(datasets)+len(paths) == 0 {
			continue
		}
		unmatched, err := scopeChecker.FindUnmatchedRoots(ctx, named.Scope)
		if err != nil {
			err = fmt.Errorf("%s: cannot be verified: %w", named.Name, err)
		} else if len(unmatched) > 0 {
			err = fmt.Errorf("%s: %s", named.Name, strings.Join(unmatched, "; "))
		}
		c.printResult("scope", named.Name+" matches the NAS", err)
	}
}
