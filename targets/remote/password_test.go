package remote

import "testing"

func TestWhichQuestionsGetThePassword(t *testing.T) {
	for question, want := range map[string]bool{
		"Password: ": true, "Password for ann@new.example:": true, "ann@token's password: ": true, "LDAP Password: ": true,
		"Passwort: ": true, "Verification code: ": false, "Passcode or option (1-3): ": false, "New password: ": false,
		"Retype new password: ": false, "One-time password (OATH) for `ann': ": false, "Enter OTP password:": false,
	} {
		if got := asksForPassword(question, false); got != want {
			t.Errorf("%q: got %v, want %v", question, got, want)
		}
	}
}
