package main

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"

	"termgate/cmd/termgate/internal/ui"

	"github.com/spf13/cobra"
)

func newToken() string {
	var random [32]byte
	rand.Read(random[:])
	return "tg_" + hex.EncodeToString(random[:])
}

func newTokenCommand(term *ui.Terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "token",
		Short: "Print a new random token",
		Long: "Print a new random token, for AUTH_TOKEN, TERMGATE_OPERATOR_TOKEN or a listed operator or client.\n" +
			"With --json it comes with the token_sha256 that the configuration takes.",
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			token := newToken()
			sum := sha256.Sum256([]byte(token))
			made := struct {
				Token  string `json:"token"`
				SHA256 string `json:"token_sha256"`
			}{token, hex.EncodeToString(sum[:])}
			return term.Report(made, func() { term.Out.Printf("%s\n", token) })
		},
	}
	addJSONFlag(cmd, term)
	return cmd
}
