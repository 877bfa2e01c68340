package cluster

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
)

const addressForm = "nats://HOST:PORT/CAMPAIGN"

var (
	// validCampaign admits the names that can be part of a subject, a stream's name and a bucket's name.
	validCampaign = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)
	credentials   = regexp.MustCompile(`(?i)((?:nats|tls)://)\S*@`)
)

// Address names a campaign on a NATS server. It prints without its credentials.
type Address struct {
	scheme, host, campaign string
	user                   *url.Userinfo
}

// IsAddress reports whether text is meant as an address, and not as a folder.
func IsAddress(text string) bool {
	scheme, _, found := strings.Cut(strings.ToLower(text), "://")
	return found && (scheme == "nats" || scheme == "tls")
}

// ParseAddress reads nats://[USER:PASSWORD@|TOKEN@]HOST[:PORT]/CAMPAIGN, where tls:// insists on TLS.
// Its errors quote nothing, since any part of a malformed address may be a piece of a password.
func ParseAddress(text string) (Address, error) {
	u, err := url.Parse(text)
	if err != nil || !IsAddress(text) || u.Hostname() == "" || strings.Contains(u.Host, ",") || strings.ContainsAny(text, "?#") {
		return Address{}, errors.New("a campaign's address has the form " + addressForm + ", with any special character of a password written as %XX")
	}
	a := Address{scheme: u.Scheme, host: u.Host, campaign: strings.Trim(u.Path, "/"), user: u.User}
	if !validCampaign.MatchString(a.campaign) {
		return Address{}, errors.New("the address must end in a campaign's name of up to 64 letters, digits, - and _, as in " + addressForm)
	}
	if u.Port() == "" {
		a.host = net.JoinHostPort(u.Hostname(), strconv.Itoa(nats.DefaultPort))
	} else if port, err := strconv.ParseUint(u.Port(), 10, 16); err != nil || port == 0 {
		return Address{}, errors.New("the port in " + addressForm + " must be from 1 to 65535")
	}
	return a, nil
}

// Redact hides the credentials of every address in a text.
func Redact(text string) string { return credentials.ReplaceAllString(text, "${1}REDACTED@") }

func (a Address) String() string { return a.server() + "/" + a.campaign }

func (a Address) server() string { return (&url.URL{Scheme: a.scheme, Host: a.host}).String() }

// security returns the credentials and certificates to connect with. The variables are those of
// the nats command, and credentials in the address take the place of theirs.
func (a Address) security() (options []nats.Option, err error) {
	for _, variable := range []string{"NATS_CREDS", "NATS_CA", "NATS_CERT", "NATS_KEY"} {
		if path := os.Getenv(variable); path != "" {
			// The error would quote the value, which may be the secret itself.
			if _, err := os.Stat(path); err != nil {
				return nil, fmt.Errorf("%s must name a file: %w", variable, errors.Unwrap(err))
			}
		}
	}
	user, password := os.Getenv("NATS_USER"), os.Getenv("NATS_PASSWORD")
	if a.user != nil {
		user = a.user.Username()
		if given, ok := a.user.Password(); ok {
			password = given
		}
	}
	if password != "" {
		options = append(options, nats.UserInfo(user, password))
	} else if user != "" {
		options = append(options, nats.Token(user))
	}
	if path := os.Getenv("NATS_CREDS"); path != "" {
		options = append(options, nats.UserCredentials(path))
	}
	if path := os.Getenv("NATS_NKEY"); path != "" {
		option, err := nats.NkeyOptionFromSeed(path)
		if err != nil {
			return nil, errors.New("NATS_NKEY must name a readable file that holds a user's seed")
		}
		options = append(options, option)
	}
	if path := os.Getenv("NATS_CA"); path != "" {
		options = append(options, nats.RootCAs(path))
	}
	certificate, key := os.Getenv("NATS_CERT"), os.Getenv("NATS_KEY")
	if (certificate == "") != (key == "") {
		return nil, errors.New("NATS_CERT and NATS_KEY must be set together")
	}
	if certificate != "" {
		options = append(options, nats.ClientCert(certificate, key))
	}
	return options, nil
}

// channel is one of a campaign's streams.
type channel string

const (
	corpusChannel   channel = "corpus"
	findingsChannel channel = "findings"
	jobsChannel     channel = "jobs"
)

func (a Address) bucket() string          { return "symfuzz_" + a.campaign }
func (a Address) stream(c channel) string { return fmt.Sprintf("%s_%s", a.bucket(), c) }

func (a Address) subject(c channel, last string) string {
	return fmt.Sprintf("symfuzz.%s.%s.%s", a.campaign, c, last)
}

// pingSubject is answered by a worker for as long as it is connected. No stream listens to it.
func (a Address) pingSubject(worker string) string { return a.subject("ping", worker) }
