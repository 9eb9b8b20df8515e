// Package ui serves the browser assets: the picker elements, the page that shows them, and Swagger UI.
// None of them contains data from TrueNAS, so none needs a token.
package ui

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/go-chi/chi/v5"
	"github.com/klauspost/compress/gzhttp"
)

// The URL paths of the picker page, the picker script and Swagger UI.
const (
	PagePath   = "/truenas/ui/"
	ScriptPath = "/truenas/picker.js"
	DocsPath   = "/truenas/docs"
)

const (
	contentTypeHTML       = "text/html; charset=utf-8"
	contentTypeCSS        = "text/css; charset=utf-8"
	contentTypeJavaScript = "text/javascript; charset=utf-8"
)

// pagePolicy confines the page to its own origin, because users type tokens into it. Trusted Types make
// every DOM sink that parses markup throw.
const pagePolicy = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

//go:embed */*.html */*.css */*.js
var assets embed.FS

// Register adds the GET routes for all assets. router must strip trailing slashes before it matches.
func Register(router chi.Router) {
	router.Get(ScriptPath, allowAnyOrigin(newAssetHandler(contentTypeJavaScript, buildPickerScript())))
	router.Get("/truenas/ui", newPageHandler(pagePolicy, "page/index.html"))
	router.Get(PagePath+"page.css", newAssetHandler(contentTypeCSS, mustReadAsset("page/page.css")))
	router.Get(PagePath+"page.js", newAssetHandler(contentTypeJavaScript, buildPageScript()))
	registerDocs(router)
}

// newAssetHandler serves content compressed. The ETag is weak because all content codings share it.
func newAssetHandler(contentType string, content []byte) http.HandlerFunc {
	digest := sha256.Sum256(content)
	etag := fmt.Sprintf(`W/"%x"`, digest[:12])
	return gzhttp.GzipHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", contentType)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-cache")
		w.Header().Set("ETag", etag)
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
	}))
}

// allowAnyOrigin lets any page load the script, also as a module or with an integrity attribute. The script
// also requests itself to tell a missing --cors.origins entry from a stopped facade.
func allowAnyOrigin(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Access-Control-Allow-Origin", "*")
		w.Header().Set("Cross-Origin-Resource-Policy", "cross-origin")
		next(w, r)
	}
}

// newPageHandler serves an HTML page one level below /truenas/. The page's URLs are relative, so that it works under
// any path prefix. They start with "../", which is one level too many if the request path has no trailing slash.
func newPageHandler(contentSecurityPolicy, name string) http.HandlerFunc {
	html := mustReadAsset(name)
	serveWithSlash := newAssetHandler(contentTypeHTML, html)
	serveWithoutSlash := newAssetHandler(contentTypeHTML, bytes.ReplaceAll(html, []byte(`="../`), []byte(`="./`)))
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentSecurityPolicy)
		if strings.HasSuffix(r.URL.Path, "/") {
			serveWithSlash(w, r)
		} else {
			serveWithoutSlash(w, r)
		}
	}
}

// mustReadAsset panics if name is not embedded, which any test of Register detects.
func mustReadAsset(name string) []byte {
	content, err := assets.ReadFile(name)
	if err != nil {
		panic(err)
	}
	return content
}
