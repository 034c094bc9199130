package httpapi

import (
	"bytes"
	"cmp"
	"io/fs"
	"net/http"
	"time"

	"termgate/gateway"
	"termgate/receipt"
	"termgate/recipes"
	"termgate/web"
)

// contentSecurityPolicy lets the console load its own files and nothing else,
// turn no string into markup, and be framed by no one.
const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

func (s *Server) console(w http.ResponseWriter, r *http.Request, _ gateway.Caller) error {
	return serveFile(w, r, "index.html")
}

func (s *Server) asset(w http.ResponseWriter, r *http.Request, _ gateway.Caller) error {
	return serveFile(w, r, "assets/"+r.PathValue("file"))
}

func serveFile(w http.ResponseWriter, r *http.Request, name string) error {
	if info, err := fs.Stat(web.Files, name); err != nil || info.IsDir() {
		return refuse(http.StatusNotFound, "the console has no file %.100q", name)
	}
	http.ServeFileFS(w, r, web.Files, name)
	return nil
}

func (s *Server) schema(w http.ResponseWriter, r *http.Request, _ gateway.Caller) error {
	name := r.PathValue("file")
	text, err := receipt.Schemas.ReadFile(name)
	if name == "recipe-1.0.json" {
		text, err = []byte(recipes.Schema), nil
	}
	if err != nil {
		return refuse(http.StatusNotFound, "the schemas are receipt-1.1.json, receipt-1.0.json and recipe-1.0.json")
	}
	w.Header().Set("Content-Type", "application/schema+json")
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(text))
	return nil
}

func (s *Server) health(w http.ResponseWriter, _ *http.Request, _ gateway.Caller) error {
	// Anyone may ask, so the cause goes to the log alone.
	if err := cmp.Or(s.opts.Ledger.Probe(), s.opts.Cluster.Agreed()); err != nil {
		s.refusalLog.Do(func() { s.opts.Log.Error("unhealthy", "error", err) })
		return refuse(http.StatusServiceUnavailable, "this gateway starts nothing: it cannot record, or its settings differ from the others'; its log says which")
	}
	return reply(w, struct {
		Status string `json:"status"`
	}{"ok"})
}
