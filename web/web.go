// Package web holds the operator's console: plain ES modules that need no build
// step and load nothing from elsewhere. Its links are all relative, so that it
// works under any path prefix.
package web

import "embed"

// Files holds index.html and the folder assets.
//
//go:embed index.html assets
var Files embed.FS
