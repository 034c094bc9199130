// Package bench measures and stresses the built program from outside, on Linux,
// against real OpenSSH servers. It has only benchmarks; docs/performance.md has
// their results.
package bench
