package cluster

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nkeys"

	"symfuzz/internal/store"
	"symfuzz/internal/testprog"
)

// selfSigned returns the files of a certificate for loopback, which is its own authority.
func selfSigned(t *testing.T) (certificate, key string) {
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{
		NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	secret, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	write := func(kind string, content []byte) string {
		return testprog.Source(t, "file.pem", string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content})))
	}
	return write("CERTIFICATE", signed), write("PRIVATE KEY", secret)
}

// newNKey returns a user's public key, and the file with its seed.
func newNKey(t *testing.T) (public, seedFile string) {
	pair, err := nkeys.CreateUser()
	must(t, err)
	public, err = pair.PublicKey()
	must(t, err)
	seed, err := pair.Seed()
	must(t, err)
	return public, testprog.Source(t, "user.nk", string(seed))
}

func TestCredentialsAndTLS(t *testing.T) {
	testprog.Slow(t)
	certificate, key := selfSigned(t)
	stranger, strangerKey := selfSigned(t)
	public, seed := newNKey(t)
	_, otherSeed := newNKey(t)
	secure := fmt.Sprintf("tls { cert_file: %q, key_file: %q, ca_file: %[1]q, timeout: 60, verify: ", certificate, key)
	var (
		plain     = startServer(t, "")
		encrypted = startServer(t, secure+"false }")
		mutual    = startServer(t, secure+"true }")
		token     = startServer(t, `authorization { token: t0ken }`)
		users     = startServer(t, `authorization { users: [
			{user: fuzz, password: "p@ss/word"}
			{nkey: `+public+`}
			{user: least, password: x, permissions: {publish: ["symfuzz.>", "$JS.>", "$KV.>", "_INBOX.>"], subscribe: ["symfuzz.>", "_INBOX.>"]}}
		] }`)
	)
	overTLS := func(s *server) string { return strings.Replace(s.url(""), "nats", "tls", 1) }
	type env = map[string]string
	for name, c := range map[string]struct {
		url     string
		env     env
		refusal string
	}{
		"TLS":                     {overTLS(encrypted), env{"NATS_CA": certificate}, ""},
		"unknown authority":       {overTLS(encrypted), nil, "is not trusted"},
		"other authority":         {encrypted.url(""), env{"NATS_CA": stranger}, "is not trusted"},
		"no TLS on offer":         {overTLS(plain), nil, "does not offer TLS"},
		"client certificate":      {overTLS(mutual), env{"NATS_CA": certificate, "NATS_CERT": certificate, "NATS_KEY": key}, ""},
		"no client certificate":   {overTLS(mutual), env{"NATS_CA": certificate}, "NATS_CERT"},
		"other certificate":       {overTLS(mutual), env{"NATS_CA": certificate, "NATS_CERT": stranger, "NATS_KEY": strangerKey}, "NATS_CERT"},
		"certificate without key": {overTLS(mutual), env{"NATS_CERT": certificate}, "must be set together"},
		"token":                   {token.url("t0ken@"), nil, ""},
		"wrong token":             {token.url("other@"), nil, "refused the credentials"},
		"escaped password":        {users.url("fuzz:p%40ss%2Fword@"), env{"NATS_USER": "other", "NATS_PASSWORD": "other"}, ""},
		"password in variables":   {users.url(""), env{"NATS_USER": "fuzz", "NATS_PASSWORD": "p@ss/word"}, ""},
		"user and variable":       {users.url("fuzz@"), env{"NATS_PASSWORD": "p@ss/word"}, ""},
		"least permissions":       {users.url("least:x@"), nil, ""},
		"nkey":                    {users.url(""), env{"NATS_NKEY": seed}, ""},
		"wrong nkey":              {users.url(""), env{"NATS_NKEY": otherSeed}, "refused the credentials"},
		"missing nkey":            {users.url(""), env{"NATS_NKEY": seed + "x"}, "NATS_NKEY must name"},
		"missing credentials":     {users.url(""), env{"NATS_CREDS": seed + "x"}, "NATS_CREDS"},
		"missing authority":       {overTLS(encrypted), env{"NATS_CA": seed + "x"}, "NATS_CA"},
	} {
		t.Run(name, func(t *testing.T) {
			for variable, value := range c.env {
				t.Setenv(variable, value)
			}
			url := c.url + strings.ReplaceAll(name, " ", "-")
			if c.refusal != "" {
				_, err := Join(t.Context(), mustParse(t, url), newConfig(t))
				wantText(t, fmt.Sprint(err), c.refusal)
				return
			}
			a, b := join(t, url, nil), join(t, url, nil)
			a.find(store.Queue, "input")
			b.expect("input")
		})
	}
}
