package gateway

import (
	"crypto/sha1"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"paddock/sandbox/egress"
)

// Trust has the child trust the person's certificate authorities, and that of its bound secrets. It writes them to
// a folder of the child's, and returns the variables that name the files. Those replace the child's own, in env,
// and keep what these named if the child may read it. Call Trust before the child starts.
func (g *Gateway) Trust(folder string, env []string, readable func(path string) bool) ([]string, error) {
	person := g.dialer.Authorities()
	extra := person.Extra
	if g.secrets != nil {
		extra = append(slices.Clip(extra), g.secrets.Authority())
	}
	if len(extra) == 0 {
		return nil, nil
	}
	for _, pair := range env {
		name, file, _ := strings.Cut(pair, "=")
		if name != egress.NodeVariable && !slices.Contains(egress.BundleVariables, name) {
			continue
		}
		file, _ = filepath.EvalSymlinks(file)
		if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() && readable(file) {
			extra = egress.Distinct(extra, egress.ReadCertificates(file))
		}
	}
	g.trusted = egress.Distinct(person.System(), extra)
	extraFile, bundleFile := folder+"/.extra-authorities.pem", folder+"/.authorities.pem"
	for file, certificates := range map[string][][]byte{extraFile: extra, bundleFile: g.trusted} {
		if err := os.WriteFile(file, asPEM(certificates), 0o400); err != nil {
			return nil, fmt.Errorf("write the certificates that it trusts: %w", err)
		}
	}
	variables := []string{egress.NodeVariable + "=" + extraFile}
	for _, name := range egress.BundleVariables {
		variables = append(variables, name+"="+bundleFile)
	}
	return variables, nil
}

// trustStore returns what the child reads in place of a list of authorities that no variable overrides.
func (g *Gateway) trustStore(path string) (content string, replaced bool) {
	switch {
	case g.trusted == nil:
	case strings.HasSuffix(path, "/certifi/cacert.pem"):
		return string(asPEM(g.trusted)), true
	case strings.HasSuffix(path, "/lib/security/cacerts"):
		return string(asJKS(g.trusted)), true
	}
	return "", false
}

// asPEM is a part of every launch behind a company's authority, and package pem takes three times as long.
func asPEM(certificates [][]byte) []byte {
	const bytesPerLine, usualSize = 48, 2 << 10
	text := make([]byte, 0, len(certificates)*usualSize)
	for _, der := range certificates {
		text = append(text, "-----BEGIN CERTIFICATE-----\n"...)
		for line := range slices.Chunk(der, bytesPerLine) {
			text = append(base64.StdEncoding.AppendEncode(text, line), '\n')
		}
		text = append(text, "-----END CERTIFICATE-----\n"...)
	}
	return text
}

// asJKS returns a Java key store with the password that every JDK's has.
func asJKS(certificates [][]byte) []byte {
	const magic, version, trustedCertificate = 0xfeedfeed, 2, 2
	var store []byte
	number := func(n int) { store = binary.BigEndian.AppendUint32(store, uint32(n)) }
	text := func(s string) { store = append(binary.BigEndian.AppendUint16(store, uint16(len(s))), s...) }
	number(magic)
	number(version)
	number(len(certificates))
	for i, der := range certificates {
		number(trustedCertificate)
		text(strconv.Itoa(i))                           // its alias
		store = binary.BigEndian.AppendUint64(store, 0) // its date
		text("X.509")
		number(len(der))
		store = append(store, der...)
	}
	const passwordInUTF16, salt = "\x00c\x00h\x00a\x00n\x00g\x00e\x00i\x00t", "Mighty Aphrodite"
	sum := sha1.Sum(append([]byte(passwordInUTF16+salt), store...))
	return append(store, sum[:]...)
}
