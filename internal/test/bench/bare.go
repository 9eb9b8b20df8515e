package main

import (
	"net/http"
	"os"
	"strconv"

	"github.com/go-chi/chi/v5"

	"github.com/truenas-facade/truenas-facade/internal/server"
)

// bareCommand is the argument with which the benchmark starts itself as the bare chi server.
const bareCommand = "bare"

// startBare serves a fixed body, with no access log and no caching header: the limit of net/http and chi.
func startBare(body []byte) *benchmarkTarget {
	b := newTarget(bareChi)
	b.start(serverCore, must(os.Executable()), bareCommand, b.address, b.writeFile("body", body))
	return b
}

func serveBare(address, bodyPath string) error {
	body := must(os.ReadFile(bodyPath))
	contentType, contentLength := []string{"application/json"}, []string{strconv.Itoa(len(body))}
	writeBody := func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["Content-Type"], w.Header()["Content-Length"] = contentType, contentLength
		_, _ = w.Write(body)
	}
	router := chi.NewRouter()
	router.Get(server.BasePath+"/pool", writeBody)
	router.Get(server.BasePath+"/pool/dataset", writeBody)
	return http.ListenAndServe(address, router)
}
