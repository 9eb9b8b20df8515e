package fakenas

import (
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	restPrefix = "/api/v2.0"
	htmlPage   = "<html><body>Please sign in</body></html>"
	plainText  = "text/plain; charset=utf-8"
)

// ServeHTTP routes as the NAS's nginx does. Write errors are ignored: they mean that the client has disconnected.
func (n *NAS) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Server", "nginx")
	state := n.currentState()
	w.Header().Set("Date", time.Now().Add(state.ClockOffset).UTC().Format(http.TimeFormat))
	switch {
	case state.Fault == Starting:
		writeText(w, http.StatusBadGateway, "text/html", htmlPage)
	case r.URL.Path == "/api/versions" && state.Release.JSONRPC:
		writeJSON(w, http.StatusOK, state.Release.listAPIVersions())
	case state.Release.isWebSocketPath(r.URL.Path) && r.Header.Get("Upgrade") == "":
		writeText(w, http.StatusBadRequest, plainText, "No WebSocket UPGRADE hdr: None\n Can \"Upgrade\" only to \"WebSocket\".")
	case state.Release.isWebSocketPath(r.URL.Path):
		n.serveWebSocket(w, r)
	case state.Release.JSONRPC && strings.HasPrefix(r.URL.Path, "/api/") && !strings.HasPrefix(r.URL.Path, restPrefix):
		writeText(w, http.StatusNotFound, plainText, "404: Not Found")
	case !strings.HasPrefix(r.URL.Path, restPrefix+"/"):
		w.Header().Set("Location", n.URL()+"/ui/")
		writeText(w, http.StatusFound, "text/html", "<html><body>302 Found</body></html>")
	case n.consumeRESTReset():
		resetConnection(w)
	default:
		n.serveREST(w, r, state)
	}
}

// isWebSocketPath reports whether urlPath serves JSON-RPC. Every API version behaves as the current one here.
func (r Release) isWebSocketPath(urlPath string) bool {
	version, isAPI := strings.CutPrefix(urlPath, "/api/")
	return r.JSONRPC && isAPI && (version == "current" || slices.Contains(r.listAPIVersions(), version))
}

func writeText(w http.ResponseWriter, status int, contentType, body string) {
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(status)
	_, _ = io.WriteString(w, body)
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	writeText(w, status, "application/json", string(indent(marshal(value))))
}

func (n *NAS) serveREST(w http.ResponseWriter, r *http.Request, state State) {
	route, found := state.Release.matchRoute(r)
	if !found {
		writeText(w, http.StatusNotFound, plainText, "404: Not Found")
		return
	}
	if !state.Release.isPublicMethod(route.method) && !authorizeREST(w, r, state, route) {
		return
	}
	call := Call{Method: route.method, Header: r.Header}
	params, bodyError := state.Release.parseRESTParams(r, route)
	if bodyError != "" {
		writeJSON(w, http.StatusBadRequest, object{"message": bodyError})
		return
	}
	fault, encoding := state.selectFault(route.method), indented
	if strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") && fault == "" {
		encoding = gzipped
	}
	outcome := result{err: call.setParams(params)}
	if outcome.err == nil {
		outcome = n.execute(r.Context(), call, state, state.currentRights(), encoding)
	}
	if outcome.err == errHang {
		panic(http.ErrAbortHandler)
	}
	if outcome.err != nil {
		status, body := outcome.err.formatREST()
		writeJSON(w, status, body)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	if encoding == gzipped {
		w.Header().Set("Content-Encoding", "gzip")
	}
	if outcome.stream == nil && (fault == "" || fault == Truncate) {
		w.Header().Set("Content-Length", strconv.Itoa(len(outcome.body)))
	}
	outcome.writeMessage(w, "", "", fault)
}

// authorizeREST writes the error response if it returns false.
func authorizeREST(w http.ResponseWriter, r *http.Request, state State, route restRoute) bool {
	release := state.Release
	key, hasKey := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	isValid := hasKey && slices.Contains(state.listKeys(), key)
	keyID, _, _ := strings.Cut(key, "-")
	hasKeyID := func(validKey string) bool { return strings.HasPrefix(validKey, keyID+"-") }
	_, idErr := strconv.Atoi(keyID)
	switch {
	case isValid && state.currentRights().allowsREST(release, route.method, route.template):
		return true
	case isValid && release.isAtLeast(v2404):
		writeText(w, http.StatusForbidden, "application/octet-stream", "")
	case isValid:
		writeText(w, http.StatusForbidden, plainText, "403: Forbidden")
	case !hasKey || !release.isAtLeast(v2404):
		writeText(w, http.StatusUnauthorized, plainText, "401: Unauthorized")
	case release.isAtLeast(v2504) && idErr == nil && !slices.ContainsFunc(state.listKeys(), hasKeyID):
		// The lookup of an unknown key id raises outside the error mapping, so aiohttp's default page is sent.
		writeText(w, http.StatusInternalServerError, plainText, "500 Internal Server Error\n\nServer got itself in trouble")
	default:
		writeText(w, http.StatusUnauthorized, plainText, "Invalid API key")
	}
	return false
}
