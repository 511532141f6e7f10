package ask

import (
	"context"
	"encoding/json"
	"strings"

	"paddock/mcpbridge"
)

// No harness's automatic mode accepts a required choice. Deny is first and the default, so that Enter alone denies.
const choiceForm = `{"type":"object","required":["answer"],"properties":{"answer":{"type":"string","title":"Allow it?",` +
	`"default":"Deny","enum":["Deny","Allow for this session","Always allow"]}}}`

// A dialog may take keys that were meant for the prompt, so a lasting grant takes a word as well.
const confirmationForm = `{"type":"object","required":["word"],"properties":{"word":{"type":"string","title":"Type always to confirm"}}}`

// A Form is a dialog in the harness.
type Form struct{ *mcpbridge.Dialog }

// Ask implements [Dialog]. Only an accepted form with an exact value is an answer.
func (f Form) Ask(ctx context.Context, q Question) Choice {
	answer, _ := f.Dialog.Ask(ctx, q.Message, json.RawMessage(choiceForm)) // a failure has no fields
	switch answer.Field("answer") {
	case "Deny":
		return Deny
	case "Allow for this session":
		return Session
	case "Always allow":
		answer, _ = f.Dialog.Ask(ctx, q.Lasting, json.RawMessage(confirmationForm))
		if strings.EqualFold(strings.TrimSpace(answer.Field("word")), "always") {
			return Always
		}
	}
	return Unanswered
}
