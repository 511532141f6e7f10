package credential

import (
	"strings"
	"testing"
)

func TestNames(t *testing.T) {
	for want, names := range map[bool]string{
		true: `DB_PW PW PW2 MYSQL_PWD PGPASS SSHPASS dbPass clientKey db.pass GITHUB_PAT --api-key APIKEY API_KEYS API_TOKENS
			SMTP_PSW CARD_PIN STRIPE_SK AWS_CREDS SESSION_JWT MFA_TOTP HASH_SALT PASSCODE --pw -Ddb.password`,
		false: `MAX_TOKENS --max-output-tokens TOKEN_FILE tokenFile AUTH_MODE KEYBOARD BYPASS PATH SKIP PING --no-auth KEY_PREFIX`,
	} {
		for name := range strings.FieldsSeq(names) {
			if Named(name) != want {
				t.Errorf("%s: want %v", name, want)
			}
		}
	}
}
