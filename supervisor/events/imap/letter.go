package imap

import (
	"bytes"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/emersion/go-message"
	"github.com/emersion/go-message/mail"
	"golang.org/x/text/encoding/htmlindex"
)

// A letter is an e-mail as a plugin gets it. All but Arrived is as its sender claims.
type letter struct {
	ID          string    `json:"messageId,omitzero"`
	From        string    `json:"from"`
	To          []string  `json:"to"`
	Subject     string    `json:"subject"`
	Arrived     time.Time `json:"arrived"`
	Text        string    `json:"text"`
	HTML        string    `json:"html,omitzero"`
	Attachments []string  `json:"attachments,omitzero"` // their names
	Cut         bool      `json:"cut,omitzero"`         // only its start was read
}

var learnCharsets = sync.OnceFunc(func() {
	message.CharsetReader = func(name string, text io.Reader) (io.Reader, error) {
		charset, err := htmlindex.Get(name)
		if err != nil {
			return nil, err
		}
		return charset.NewDecoder().Reader(text), nil
	}
})

// read takes what it can from an e-mail. One that is malformed or cut short is still news.
func read(raw []byte) (l letter) {
	learnCharsets()
	parts, _ := mail.CreateReader(bytes.NewReader(raw))
	if parts == nil {
		return letter{Text: string(raw)}
	}
	l.ID, _ = parts.Header.MessageID()
	l.Subject, _ = parts.Header.Subject()
	l.From, l.To = strings.Join(addresses(parts.Header, "From"), ", "), addresses(parts.Header, "To")
	for part, _ := parts.NextPart(); part != nil; part, _ = parts.NextPart() {
		l.take(part)
	}
	return l
}

func addresses(header mail.Header, field string) (all []string) {
	list, err := header.AddressList(field)
	if err != nil {
		return []string{header.Get(field)} // as cron writes it, with no domain
	}
	for _, address := range list {
		all = append(all, address.Address)
	}
	return all
}

func (l *letter) take(part *mail.Part) {
	switch header := part.Header.(type) {
	case *mail.AttachmentHeader:
		name, _ := header.Filename()
		l.Attachments = append(l.Attachments, name)
	case *mail.InlineHeader:
		body, _ := io.ReadAll(part.Body)
		text := strings.ReplaceAll(string(body), "\r\n", "\n")
		if kind, _, _ := header.ContentType(); kind == "text/html" {
			l.HTML += text
		} else if strings.HasPrefix(kind, "text/") {
			l.Text += text
		}
	}
}
