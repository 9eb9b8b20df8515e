package demo

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/truenas-facade/truenas-facade/internal/app"
)

func TestDefaultReleaseIsSimulated(t *testing.T) {
	require.Contains(t, strings.Split(Releases(), ", "), DefaultRelease)
}

func TestUnknownReleaseErrorListsReleases(t *testing.T) {
	require.ErrorContains(t, Run(t.Context(), app.App{}, "29", io.Discard), "25.10, 26, 27, 28")
}
