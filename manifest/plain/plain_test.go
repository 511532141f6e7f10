package plain

import "testing"

func TestAJoinerStaysOnlyWhereItSpells(t *testing.T) {
	for _, kept := range []string{"👩\u200d💻", "🏳\ufe0f\u200d🌈", "می\u200cخواهم", "क्\u200dष"} {
		if got := Text(kept); got != kept {
			t.Errorf("%q became %q", kept, got)
		}
	}
	for text, want := range map[string]string{
		"a\u200db": `a\u200db`, "é\u200cé": `é\u200cé`, "💻\u200d": `💻\u200d`, "💻\u200c💻": `💻\u200c💻`, "ی\u200c\u200cخ": `ی\u200c\u200cخ`, "ی\u202eخ": `ی\u202eخ`,
	} {
		if got := Text(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}
