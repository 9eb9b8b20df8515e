package check

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.uber.org/zap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/truenas-facade/truenas-facade/internal/app"
	"github.com/truenas-facade/truenas-facade/internal/authn"
	"github.com/truenas-facade/truenas-facade/internal/resource"
)

// maxTokenInputBytes is above the limit of a token, so that authn reports an oversized one.
const maxTokenInputBytes = 1 << 20

// checkIssuers fails for each OIDC issuer whose tokens cannot be verified.
func (c *checker) checkIssuers(ctx context.Context) {
	if c.config.Clients == nil {
		return
	}
	for _, status := range c.config.Clients.ProbeIssuers(ctx) {
		err := status.Err
		if err != nil {
			err = fmt.Errorf("%s: %w", status.URL, err)
		}
		c.printResult("issuer", fmt.Sprintf("%s: usable signing keys: %d", status.URL, status.KeyCount), err)
		for _, key := range status.DroppedKeys {
			c.printLine("note", "issuer", "dropped "+key)
		}
	}
}

// ExplainToken reads a client's token from input, and prints the entries that match it and the scope
// that results, or why none does. It needs no NAS, and never prints the token.
func ExplainToken(ctx context.Context, settings app.Settings, input io.Reader, out io.Writer) error {
	if settings.ClientsFile == "" {
		return errors.New("--token-stdin needs --clients.file")
	}
	instance, err := resource.NewInstanceScope(settings.Allow)
	if err != nil {
		return err
	}
	clients, err := authn.Open(settings.ClientsFile, instance, zap.NewNop())
	if err != nil {
		return fmt.Errorf("--clients.file: %w", err)
	}
	token, err := readToken(ctx, input)
	if err != nil {
		return err
	}
	c := &checker{config: &app.Config{Clients: clients}, out: out}
	matches, err := clients.ExplainToken(ctx, token)
	if errors.Is(err, authn.ErrIssuerUnavailable) {
		c.checkIssuers(ctx)
	}
	if !c.printResult("token", "it is valid", err) || !c.printMatches(matches) {
		return ErrFailed
	}
	return nil
}

// readToken returns the last word of the first line that is not empty, so that it accepts a copied
// Authorization header, and does not wait for the end of a terminal's input.
func readToken(ctx context.Context, input io.Reader) (string, error) {
	tokens := make(chan string, 1)
	go func() { // a read cannot be cancelled, and Ctrl-C only cancels ctx
		defer close(tokens)
		lines := bufio.NewScanner(transform.NewReader(input, unicode.BOMOverride(transform.Nop)))
		lines.Buffer(nil, maxTokenInputBytes)
		for lines.Scan() {
			if words := strings.Fields(lines.Text()); len(words) > 0 {
				tokens <- strings.Trim(words[len(words)-1], `"'`)
				return
			}
		}
	}()
	select {
	case token := <-tokens:
		if token == "" {
			return "", errors.New("standard input has no token in a line of up to 1 MiB")
		}
		return token, nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// printMatches prints each entry's result. It returns whether any entry matches.
func (c *checker) printMatches(matches []authn.EntryMatch) (hasMatch bool) {
	for _, match := range matches {
		if len(match.Scopes) == 0 {
			c.printLine("note", "entry", match.Entry+" does not match: "+match.Cause)
		}
		for _, scope := range match.Scopes {
			c.printLine("ok", "entry", match.Entry+" grants "+scope.Describe())
			hasMatch = true
		}
	}
	if !hasMatch {
		c.printLine("FAIL", "entry", "none matches, so each request gets 403")
	}
	return hasMatch
}
