package ui

import (
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"
	"github.com/klauspost/compress/gzip"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func sendRequest(path string, header http.Header) *httptest.ResponseRecorder {
	router := chi.NewRouter()
	router.Use(middleware.StripSlashes)
	Register(router)
	request, recorder := httptest.NewRequest("GET", path, nil), httptest.NewRecorder()
	request.Header = header
	router.ServeHTTP(recorder, request)
	return recorder
}

func TestScriptIsCompressedAndReadableFromAnyOrigin(t *testing.T) {
	response := sendRequest(ScriptPath, http.Header{"Accept-Encoding": {"gzip"}})
	require.Equal(t, 200, response.Code)
	assert.Equal(t, "*", response.Header().Get("Access-Control-Allow-Origin"))
	assert.Equal(t, contentTypeJavaScript, response.Header().Get("Content-Type"))
	assert.Contains(t, response.Header().Values("Vary"), "Accept-Encoding")
	assert.Less(t, response.Body.Len(), 24<<10)

	reader, err := gzip.NewReader(response.Body)
	require.NoError(t, err)
	script, err := io.ReadAll(reader)
	require.NoError(t, err)
	assert.Equal(t, sendRequest(ScriptPath, nil).Body.String(), string(script))
}

func TestMatchingETagReturnsNotModified(t *testing.T) {
	etag := sendRequest(ScriptPath, nil).Header().Get("ETag")
	response := sendRequest(ScriptPath, http.Header{"If-None-Match": {etag}, "Accept-Encoding": {"gzip"}})
	assert.Equal(t, 304, response.Code)
	assert.Empty(t, response.Body.String())
	assert.Equal(t, 200, sendRequest(PagePath+"page.js", http.Header{"If-None-Match": {etag}}).Code)
}

func TestPagesHaveAPolicyAndReferenceServedAssetsUnderAnyPrefix(t *testing.T) {
	expectedPolicies := map[string]string{
		PagePath: pagePolicy, "/truenas/ui": pagePolicy, DocsPath: docsPolicy, DocsPath + "/": docsPolicy,
	}
	for path, expectedPolicy := range expectedPolicies {
		response := sendRequest(path, nil)
		require.Equal(t, 200, response.Code, path)
		assert.Equal(t, expectedPolicy, response.Header().Get("Content-Security-Policy"))
		references := regexp.MustCompile(`(?:src|href)="([^":]*)"`).FindAllStringSubmatch(response.Body.String(), -1)
		require.NotEmpty(t, references)
		for _, reference := range references {
			assetURL, err := (&url.URL{Path: "/nas2" + path}).Parse(reference[1])
			require.NoError(t, err)
			assetPath, hasPrefix := strings.CutPrefix(assetURL.Path, "/nas2")
			assert.True(t, hasPrefix, "%s in %s", reference[1], path)
			assert.Equal(t, 200, sendRequest(assetPath, nil).Code, "%s in %s", reference[1], path)
		}
	}
}

func TestScriptsContainEveryModuleWithoutModuleSyntax(t *testing.T) {
	for pattern, script := range map[string][]byte{"picker/*.js": buildPickerScript(), "page/*.js": buildPageScript()} {
		names, err := fs.Glob(assets, pattern)
		require.NoError(t, err)
		require.NotEmpty(t, names)
		for _, name := range names {
			firstLine, _, _ := strings.Cut(string(mustReadAsset(name)), "\n")
			assert.Contains(t, string(script), firstLine, "%s is not joined", name)
		}
		assert.NotRegexp(t, `(?m)^(import|export) `, string(script))
		assert.NotRegexp(t, `innerHTML|outerHTML|insertAdjacentHTML|setHTML|document\.write`, string(script))
	}
}
