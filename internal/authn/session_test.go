package authn

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/truenas-facade/truenas-facade/internal/test/oidc"
)

func isClosed(channel <-chan struct{}) bool {
	select {
	case <-channel:
		return true
	default:
		return false
	}
}

func TestChangedIsClosedWithinHalfASecondOfRevocation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := watchFile(t, "clients:\n"+formatEntry("a", ""))
		changed := f.Changed()
		advanceClock(time.Minute)
		require.False(t, isClosed(changed))

		require.NoError(t, os.WriteFile(f.path, []byte("clients:\n"), 0o600))
		start := time.Now()
		<-changed
		require.LessOrEqual(t, time.Since(start), time.Second/2)
		f.requireError("a", ErrInvalidToken)
		require.False(t, isClosed(f.Changed()))
	})
}

func TestReloadAppliesFileWithoutDelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := openFile(t, "clients:\n"+formatEntry("a", ""))
		require.NoError(t, os.WriteFile(f.path, []byte("clients:\n"+formatEntry("b", "")), 0o600))
		f.Reload()
		f.Reload() // it does not block without a receiver
		go f.Watch(t.Context())
		synctest.Wait()
		require.Equal(t, []string{"b"}, f.listValidTokens("a", "b"))

		f.Reload()
		advanceClock(time.Second)
		require.Equal(t, 2, f.logs.FilterMessageSnippet("applied").Len(), "each reload is logged once")
	})
}

func TestOnlyPresentedTokenIsInvalid(t *testing.T) {
	f := openFile(t, "clients:\n"+teamsEntry)
	_, err := f.Authenticate(t.Context(), "")
	require.Equal(t, ErrUnauthenticated, err)
	for _, token := range []string{"unknown", "a.b.c"} {
		f.requireError(token, ErrInvalidToken)
		f.requireError(token, ErrUnauthenticated)
	}
}

func TestClientNamesItsEntrySubjectAndDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		otherEntries := strings.Replace(teamsEntry, "name: teams", "name: second", 1) +
			strings.NewReplacer("name: teams", "name: unmatched", "groups", "roles").Replace(teamsEntry)
		f := openFile(t, "clients:\n"+formatEntry("a", "    expires: 2030-01-01 00:00:00+00:00\n")+teamsEntry+teamsEntry+otherEntries)
		static := f.requireClient("a")
		require.Equal(t, []string{"a", "a", ""}, []string{static.Name, static.Entry, static.Subject})
		require.Equal(t, "2030-01-01T00:00:00Z", static.ValidUntil.Format(time.RFC3339))

		user := f.requireClient(mockIssuer(f, issuerURL).SignToken(redTeam))
		require.Equal(t, []string{"alice", "second,teams", "alice"}, []string{user.Name, user.Entry, user.Subject})
		require.Equal(t, tokenCacheTTL, time.Until(user.ValidUntil))
	})
}

func TestEachMatchedScopeIsReportedOnce(t *testing.T) {
	literalEntry := strings.Replace(teamsEntry, "tank/teams/{team}", "fast", 1)
	f := openFile(t, "clients:\n"+teamsEntry+literalEntry)
	issuer := mockIssuer(f, issuerURL)
	var groups, expected, reported []string
	for i := range maxQueuedMatches + 10 {
		groups = append(groups, fmt.Sprint("team-", i))
		expected = append(expected, fmt.Sprint("teams: tank/teams/", i))
	}
	// The first token overflows the queue, the second reports the rest, and the third nothing.
	for _, expectedCount := range []int{maxQueuedMatches, 10, 0} {
		f.requireClient(issuer.SignToken(oidc.Claims{"groups": groups}))
		require.Len(t, f.MatchedScopes(), expectedCount)
		for range expectedCount {
			match := <-f.MatchedScopes()
			datasets, _ := match.Scope.DeclaredRoots()
			reported = append(reported, match.Entry+": "+datasets[0])
		}
	}
	require.Equal(t, expected, reported)
}

func TestIssuedTokenHasTrueNASKeyForm(t *testing.T) {
	token, _, err := Entry{Name: "new"}.Issue(newInstance(t))
	require.NoError(t, err)
	require.Regexp(t, `^0-tnf[A-Z2-7]{26}$`, token)
}
