package main

import (
	"os"
	"os/user"
	"strconv"

	"github.com/spf13/cobra"

	"termgate/gateway"
	"termgate/gateway/approvals"
	"termgate/receipt/ledger"
)

// A desk is where a person answers: this account's ledger, or a server that they
// sign in to.
type desk interface {
	Waiting() ([]approvals.Plan, error)
	Plan(id string) (approvals.Plan, error)
	Decide(id string, answer approvals.Answer) (*ledger.Grant, error)
	Grants() ([]ledger.Grant, error)
	Revoke(id string) error
}

func addURLFlag(cmd *cobra.Command) {
	cmd.Flags().String("url", "", "sign in to the server at this `URL`, with the token in TERMGATE_OPERATOR_TOKEN")
}

// withDesk opens the desk that --url chooses.
func withDesk(cmd *cobra.Command, use func(desk) error) error {
	address := cmd.Flag("url")
	if !address.Changed {
		return withLedger(cmd, func(book *ledger.Ledger) error { return use(localDesk(book)) })
	}
	config, err := loadConfig(cmd)
	if err != nil {
		return err
	}
	server, err := remoteServer(address.Value.String(), config.OperatorToken)
	if err != nil {
		return err
	}
	return use(server)
}

// A ledgerDesk answers in the name of this account.
type ledgerDesk struct {
	approvals *approvals.Approvals
	person    approvals.Principal
}

func localDesk(book *ledger.Ledger) desk {
	return ledgerDesk{approvals.NewForCommandLine(book), approvals.Principal{Caller: gateway.Caller{Name: accountName()}, Channel: approvals.CommandLine}}
}

func (d ledgerDesk) Waiting() ([]approvals.Plan, error)     { return d.approvals.Waiting(d.person) }
func (d ledgerDesk) Plan(id string) (approvals.Plan, error) { return d.approvals.Plan(d.person, id) }
func (d ledgerDesk) Grants() ([]ledger.Grant, error)        { return d.approvals.Grants(d.person) }
func (d ledgerDesk) Revoke(id string) error                 { return d.approvals.Revoke(d.person, id) }

func (d ledgerDesk) Decide(id string, answer approvals.Answer) (*ledger.Grant, error) {
	return d.approvals.Decide(d.person, id, answer)
}

// accountName names the person at the command line, who may have come to a
// service's account through sudo.
func accountName() string {
	if name := os.Getenv("SUDO_USER"); name != "" {
		return name
	}
	if account, err := user.Current(); err == nil {
		return account.Username
	}
	return "uid " + strconv.Itoa(os.Getuid())
}
