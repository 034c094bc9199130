package approvals

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"termgate/gateway/inventory"
	"termgate/gateway/reason"
	"termgate/policy"
	"termgate/receipt/ledger"
)

// The scopes of a grant, narrowest first.
const (
	ScopeCommand = "command"
	ScopeProgram = "program"
	ScopeRoutine = "routine"
)

// A Need is why one run would ask a person.
type Need struct {
	policy.Decision
	// Accounts are where it acts.
	Accounts []ledger.Account
	// Digest is the same only for the same action in the same place. It is empty
	// for what can only be approved once.
	Digest string
}

// grantable reports whether the question comes from the mode, and is of a kind
// that may be answered in advance.
func (n Need) grantable() bool {
	grave := n.UsesSudo || slices.Contains(n.Effects, policy.Privileged) || slices.Contains(n.Effects, policy.Destructive)
	return n.Digest != "" && !n.AskedByRule && !grave
}

// coveredBy reports whether a grant answers for n.
func (n Need) coveredBy(g ledger.Grant) bool {
	elsewhere := func(account ledger.Account) bool { return !slices.Contains(g.Accounts, account) }
	graver := func(effect policy.Effect) bool { return !slices.Contains(g.Effects, string(effect)) }
	if !n.grantable() || slices.ContainsFunc(n.Accounts, elsewhere) {
		return false
	}
	switch g.Scope {
	case ScopeCommand:
		return slices.Contains(g.Matches, n.Digest) && !slices.ContainsFunc(n.Effects, graver)
	case ScopeProgram:
		return n.Within(g.Matches)
	case ScopeRoutine:
		return n.Routine
	}
	return false
}

// Offers returns the grants that would each cover all the needs of a plan. command
// is how the plan is shown, and mask hides secrets as it was done there.
func Offers(needs []Need, command string, mask func(string) string) []ledger.Offer {
	var digests, programs []string
	routine, byProgram := true, true
	for _, n := range needs {
		if !n.grantable() {
			return nil
		}
		digests, programs = append(digests, n.Digest), append(programs, n.Programs...)
		routine, byProgram = routine && n.Routine, byProgram && len(n.Programs) > 0
	}
	offers := []ledger.Offer{{Scope: ScopeCommand, Covers: "exactly this again: " + command, Matches: digests}}
	slices.Sort(programs)
	programs = slices.Compact(programs)
	if list := strings.Join(programs, ", "); byProgram && mask(list) == list {
		offers = append(offers, ledger.Offer{Scope: ScopeProgram, Covers: list + " (where trusted mode would allow it)", Matches: programs})
	}
	if routine {
		offers = append(offers, ledger.Offer{Scope: ScopeRoutine, Covers: "all that trusted mode would allow: running any program, and writing files"})
	}
	return offers
}

// Terms returns the grant that an answer to a request asks for, without its id
// and its giver, or nil if it asks for none. Its error wraps [ErrInvalid].
func Terms(request ledger.Request, answer Answer) (*ledger.Grant, error) {
	if err := answer.check(); err != nil || answer.For == "" {
		return nil, err
	}
	length, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(answer.For, " ", "")))
	scope := cmp.Or(strings.ToLower(strings.TrimSpace(answer.Scope)), ScopeCommand)
	i := slices.IndexFunc(request.Offers, func(o ledger.Offer) bool { return o.Scope == scope })
	switch {
	case err != nil || length <= 0:
		return nil, invalid("for: %.100q is not a positive time with a unit, such as 30m or 2h", answer.For)
	case !slices.Contains([]string{ScopeCommand, ScopeProgram, ScopeRoutine}, scope):
		return nil, invalid("scope: %.100q is not command, program or routine", answer.Scope)
	case len(request.Offers) == 0:
		return nil, invalid("the scope %s is not offered, nor any other: what is privileged or destructive, typed, or asked for by a rule is only ever approved once", scope)
	case i < 0:
		return nil, invalid("the scope %s is not offered for this plan, which offers %s", scope, strings.Join(request.Scopes(), " and "))
	case length > request.LongestGrant():
		return nil, invalid("for: %s is longer than limits.grant, which is %s", answer.For, FormatLength(request.LongestGrant()))
	}
	now := time.Now()
	grant := &ledger.Grant{Asker: request.Asker, Offer: request.Offers[i], Effects: request.Effects, CreatedAt: now, ExpiresAt: now.Add(length)}
	for _, t := range request.Targets {
		grant.Accounts = append(grant.Accounts, ledger.Account{Host: t.Host, User: t.User})
	}
	return grant, nil
}

// FormatLength writes the length of a grant as people do: 8h, and not 8h0m0s.
func FormatLength(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}

// GrantFor returns a grant of the caller's that answers for a need, or nil. If
// the ledger cannot be read, asking a person says so.
func (a *Approvals) GrantFor(caller inventory.Caller, need Need) *ledger.Grant {
	if !need.grantable() {
		return nil
	}
	grants, _ := a.Ledger.GrantsOf(caller.Name)
	for _, g := range slices.Backward(grants) {
		if a.answers(g, caller, need) {
			return &g
		}
	}
	return nil
}

func (a *Approvals) answers(g ledger.Grant, caller inventory.Caller, need Need) bool {
	return g.Entry == caller.Entry && need.coveredBy(g) && a.checkGrant(g) == nil
}

// checkGrant returns nil if the inventory in force would let g be given.
func (a *Approvals) checkGrant(g ledger.Grant) error {
	inv := a.Inventory()
	if _, listed := inv.Current(inventory.Caller{Entry: g.Entry}); !listed {
		return fmt.Errorf("%s is no longer listed", g.Caller)
	}
	if time.Since(g.CreatedAt) > inv.Limits.Grant {
		return errors.New("it is older than limits.grant")
	}
	return a.stillHolds(g.By, matter{asker: g.Asker, hosts: g.Hosts()})
}

// UseGrant records the start of a run that a grant answered for, if it still does.
func (a *Approvals) UseGrant(g ledger.Grant, caller inventory.Caller, need Need, start ledger.Start) error {
	err := ledger.ErrLapsed
	if a.answers(g, caller, need) {
		err = a.Ledger.BeginGranted(g, start)
	}
	if errors.Is(err, ledger.ErrLapsed) {
		return reason.Lapsed.Errorf("the grant that covered it has ended: send it again")
	}
	return reason.Unrecorded(err)
}

// Grants returns the grants that p may see, oldest first.
func (a *Approvals) Grants(p Principal) ([]ledger.Grant, error) {
	grants, err := a.Ledger.Grants()
	return slices.DeleteFunc(grants, func(g ledger.Grant) bool { return !a.shows(p, g.Hosts()) }), err
}

// Revoke ends a grant, if p may. Runs that it has started go on.
func (a *Approvals) Revoke(p Principal, id string) error {
	if err := mayRefuse(a.Inventory(), p, matter{}); err != nil {
		return err
	}
	grants, err := a.Grants(p)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(grants, func(g ledger.Grant) bool { return g.ID == id }) {
		return fmt.Errorf("grant %.100q %w; `termgate grants` lists those that hold", id, ledger.ErrNotFound)
	}
	return a.Ledger.Revoke(id)
}

// Review voids the grants and unused approvals that the inventory in force would
// not let be given, so that listing their giver again does not bring them back.
func (a *Approvals) Review() error {
	for _, q := range a.questions() {
		q.Refresh()
	}
	list := a.Ledger.OwnGrants
	if a.Serves {
		list = a.Ledger.Grants
	}
	grants, err := list()
	for _, g := range grants {
		var why error
		if g.Served || !a.Serves {
			why = a.checkGrant(g)
		} else if Channel(g.By.How) == Console { // another process's, of which only the giver is known here
			why = a.stillHolds(g.By, matter{asker: g.Asker, hosts: g.Hosts()})
		}
		if why != nil {
			a.Log.Info("voiding a grant", "id", g.ID, "reason", why)
			err = errors.Join(err, a.Ledger.Revoke(g.ID))
		}
	}
	return err
}
