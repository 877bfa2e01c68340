package cluster

import (
	"bytes"
	"errors"
	"strings"
	"testing"
)

func TestParseAddress(t *testing.T) {
	for text, want := range map[string]string{
		"nats://host/c":             "nats://host:4222/c",
		"NATS://u:p@host:1/c-1_/":   "nats://host:1/c-1_",
		"tls://token@[::1]/c":       "tls://[::1]:4222/c",
		"":                          "",
		"host:4222/c":               "",
		"http://host/c":             "",
		"nats://host":               "",
		"nats:///c":                 "",
		"nats://host:port/c":        "",
		"nats://host:65536/c":       "",
		"nats://one,two/c":          "",
		"nats://host/a.b":           "",
		"nats://host/a/b":           "",
		"nats://host/>":             "",
		"nats://host/c?x":           "",
		"nats://u:12/secret@host/c": "",
		"nats://u:secret#@host/c":   "",
	} {
		address, err := ParseAddress(text)
		if (err != nil) != (want == "") || err == nil && address.String() != want || err != nil && strings.Contains(err.Error(), "secret") {
			t.Errorf("%q gives %v, %v; want %q", text, address, err, want)
		}
	}
}

func FuzzParseAddress(f *testing.F) {
	f.Add("nats://user:pass%40word@host:4222/campaign")
	f.Add("tls://to@ken@[::1%25lo]/c/")
	f.Fuzz(func(t *testing.T, text string) {
		address, err := ParseAddress(text)
		if err != nil {
			return
		}
		again, err := ParseAddress(address.String())
		if err != nil || again.String() != address.String() || again.user != nil {
			t.Errorf("%q prints as %v, which reads as %v, %v", text, address, again, err)
		}
		clean, err := ParseAddress(strings.TrimPrefix(Redact("--cluster="+text), "--cluster="))
		if err != nil || clean.String() != address.String() || clean.user != nil && clean.user.String() != "REDACTED" {
			t.Errorf("%q is redacted to %q", text, Redact(text))
		}
	})
}

func FuzzDecompress(f *testing.F) {
	const limit = 100
	f.Add(compress(make([]byte, limit+1)))
	f.Add(compress([]byte("input")))
	f.Fuzz(func(t *testing.T, data []byte) {
		if content, err := decompress(data, limit); len(content) > limit || err != nil && !errors.Is(err, errDamaged) {
			t.Errorf("got %d bytes and %v", len(content), err)
		}
		if content, err := decompress(compress(data), len(data)); err != nil || !bytes.Equal(content, data) {
			t.Errorf("came back as %q, %v", content, err)
		}
	})
}
