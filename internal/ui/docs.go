package ui

import (
	"net/http"

	"github.com/go-chi/chi/v5"
	swaggerui "github.com/swaggest/swgui/v5/static"
)

// docsPolicy confines Swagger UI to its own origin, because users type tokens into it. It sets inline styles.
const docsPolicy = "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; frame-ancestors 'none'"

// registerDocs serves Swagger UI. It uses only swgui's static files: that module's handler contains an
// HTTP proxy, which must not run in the process that holds the API key.
func registerDocs(router chi.Router) {
	router.Get(DocsPath, newPageHandler(docsPolicy, "docs/index.html"))
	router.Get(DocsPath+"/start.js", newAssetHandler(contentTypeJavaScript, mustReadAsset("docs/start.js")))
	router.Get(DocsPath+"/docs.css", newAssetHandler(contentTypeCSS, mustReadAsset("docs/docs.css")))
	for name, contentType := range map[string]string{"swagger-ui-bundle.js": contentTypeJavaScript, "swagger-ui.css": contentTypeCSS} {
		router.Get(DocsPath+"/"+name, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", contentType)
			w.Header().Set("Content-Encoding", "gzip") // swgui stores only this coding, which every browser accepts
			w.Header().Set("Cache-Control", "max-age=3600")
			http.ServeFileFS(w, r, swaggerui.FS, name+".gz")
		})
	}
}
