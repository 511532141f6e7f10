package store

import (
	"strings"
	"time"

	"paddock/mcpbridge"
)

// An Offer is what one child of one version was seen to offer.
type Offer struct {
	Plugin, Version, Child string
	// Workspace is Everywhere for what a person accepted, and otherwise where the child last ran.
	Workspace string
	Recorded  time.Time
	Offer     mcpbridge.Offer
}

// Offers returns the accepted offers, and those last seen in a workspace, of one version of each
// plugin. versions gives that by the plugin's name.
func (t *Tx) Offers(workspace string, versions map[string]string) ([]Offer, error) {
	if len(versions) == 0 {
		return nil, nil
	}
	var args []any
	for plugin, version := range versions {
		args = append(args, plugin, version)
	}
	return selectAll(t, (*Offer).columns, `SELECT offers.* FROM (VALUES (?, ?)`+strings.Repeat(`, (?, ?)`, len(versions)-1)+`)
		CROSS JOIN offers ON plugin = column1 AND version = column2 AND workspace IN ('', ?)`, append(args, workspace)...)
}

// AllOffers returns a version's accepted offers, and those last seen in every workspace.
func (t *Tx) AllOffers(plugin, version string) ([]Offer, error) {
	return selectAll(t, (*Offer).columns, `SELECT * FROM offers WHERE plugin = ? AND version = ?`, plugin, version)
}

// PutOffer saves an offer, unless its plugin is gone.
func (t *Tx) PutOffer(o Offer) error {
	return t.exec(`REPLACE INTO offers SELECT ?1, ?2, ?3, ?4, ?5, ?6 FROM plugins WHERE name = ?1`, o.columns()...)
}

// ForgetOffers forgets all that one child of a version has offered.
func (t *Tx) ForgetOffers(plugin, version, child string) error {
	return t.exec(`DELETE FROM offers WHERE plugin = ? AND version = ? AND child = ?`, plugin, version, child)
}

func (o *Offer) columns() []any {
	return []any{&o.Plugin, &o.Version, &o.Child, &o.Workspace, instant{&o.Recorded}, document{&o.Offer}}
}
