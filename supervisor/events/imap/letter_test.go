package imap

import (
	"reflect"
	"strings"
	"testing"
)

const mixed = `From: root (Cron Daemon)
To: A <a@example.com>, b@example.com
Subject: =?iso-2022-jp?B?GyRCN1k5cBsoQg==?=
Content-Type: multipart/mixed; boundary=x

--x
Content-Type: text/plain; charset=koi8-r
Content-Transfer-Encoding: base64

xMnTyw==
--x
Content-Type: text/html; charset=unheard-of

<b>full</b>
--x
Content-Disposition: attachment; filename=df.txt

100%
--x--
`

func TestRead(t *testing.T) {
	for raw, want := range map[string]letter{
		mixed: {
			From: "root (Cron Daemon)", To: []string{"a@example.com", "b@example.com"}, Subject: "警告",
			Text: "диск", HTML: "<b>full</b>", Attachments: []string{"df.txt"},
		},
		strings.Split(mixed, "</b>")[0]: {
			From: "root (Cron Daemon)", To: []string{"a@example.com", "b@example.com"}, Subject: "警告", Text: "диск", HTML: "<b>full",
		},
		"Subject: plain\n\none\ntwo": {Subject: "plain", Text: "one\ntwo"},
		"no header at all":           {Text: "no header at all"},
	} {
		if got := read([]byte(strings.ReplaceAll(raw, "\n", "\r\n"))); !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}
