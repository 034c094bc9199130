package remote

// ignoredOptions has a sentence for each option of a host that lets ssh do what
// termgate does not, by the step whose failure it may explain.
type ignoredOptions struct {
	connection, hostKey, login []string
}

func findIgnoredOptions(s settings) ignoredOptions {
	isOn := func(keyword string) bool {
		value := s.optional(keyword)
		return value != "" && value != "no" && value != "false"
	}
	var o ignoredOptions
	note := func(list *[]string, applies bool, option string) {
		if applies {
			*list = append(*list, "termgate does not follow "+option+" in the ssh config")
		}
	}
	strict := s.get("stricthostkeychecking")
	note(&o.connection, isOn("bindinterface"), "BindInterface")
	note(&o.connection, isOn("connectionattempts") && s.get("connectionattempts") != "1", "ConnectionAttempts")
	note(&o.hostKey, strict == "false" || strict == "no", "StrictHostKeyChecking no")
	note(&o.hostKey, strict == "accept-new", "StrictHostKeyChecking accept-new")
	note(&o.hostKey, isOn("nohostauthenticationforlocalhost"), "NoHostAuthenticationForLocalhost")
	note(&o.hostKey, isOn("knownhostscommand"), "KnownHostsCommand")
	note(&o.hostKey, isOn("verifyhostkeydns"), "VerifyHostKeyDNS")
	note(&o.login, isOn("controlmaster"), "ControlMaster")
	note(&o.login, isOn("pkcs11provider"), "PKCS11Provider")
	return o
}
