package cluster

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// requestTimeout lets the largest message through a link of 1 Mbit/s.
	requestTimeout = 10 * time.Second
	dialTimeout    = 5 * time.Second
	// A server that has vanished without closing the connection is given up on after three pingPeriods.
	pingPeriod = 5 * time.Second
	// answerTimeout is how long a worker has to show that it is running.
	answerTimeout = 2 * time.Second
)

// The server's error codes for which the client has no name.
const (
	codeAccountResourcesExceeded jetstream.ErrorCode = 10002
	codeInsufficientResources    jetstream.ErrorCode = 10023
	codeStorageResourcesExceeded jetstream.ErrorCode = 10047
	codeStreamStoreFailed        jetstream.ErrorCode = 10077
	codeStreamMaxBytesRequired   jetstream.ErrorCode = 10113
)

func hasCode(err error, codes ...jetstream.ErrorCode) bool {
	api, ok := errors.AsType[*jetstream.APIError](err)
	return ok && slices.Contains(codes, api.ErrorCode)
}

var (
	errUnreachable = errors.New("cannot connect")
	errClosed      = errors.New("the connection was closed")
)

// connection is one connection to a campaign's server. It never reconnects: a server that comes
// back may have lost the campaign or hold another, so a worker starts afresh and checks.
type connection struct {
	address Address
	nats    *nats.Conn
	js      jetstream.JetStream
	bucket  jetstream.KeyValue // nil until it is opened
	closed  chan struct{}
}

func dial(address Address, client string) (*connection, error) {
	options, err := address.security()
	if err != nil {
		return nil, err
	}
	c := &connection{address: address, closed: make(chan struct{})}
	options = append(options,
		nats.Name(client), nats.NoReconnect(), nats.Timeout(dialTimeout),
		nats.PingInterval(pingPeriod), nats.FlusherTimeout(requestTimeout),
		nats.ClosedHandler(func(*nats.Conn) { close(c.closed) }),
		// The default handler prints. Such errors also fail a request, and explain names them then.
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	if c.nats, err = nats.Connect(address.server(), options...); err != nil {
		return nil, explainDial(address, err)
	}
	if c.js, err = jetstream.New(c.nats, jetstream.WithDefaultTimeout(requestTimeout)); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (c *connection) close() { c.nats.Close() }

func explainDial(address Address, err error) error {
	server := address.server()
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return fmt.Errorf("%s is not trusted: %w; NATS_CA names the file with its authority's certificate", server, err)
	}
	switch {
	case errors.Is(err, nats.ErrAuthorization), errors.Is(err, nats.ErrAuthExpired), errors.Is(err, nats.ErrAuthRevoked):
		return fmt.Errorf("%s refused the credentials; give them in the address, or in NATS_USER and NATS_PASSWORD, NATS_CREDS or NATS_NKEY", server)
	case errors.Is(err, nats.ErrSecureConnWanted):
		return fmt.Errorf("%s does not offer TLS, which tls://, NATS_CA and NATS_CERT ask for", server)
	case isTLSAlert(err):
		return fmt.Errorf("%s broke off TLS: %w; if it verifies clients, NATS_CERT and NATS_KEY name a certificate that it trusts", server, err)
	case isNetworkError(err):
		if errors.Is(err, nats.ErrNoServers) {
			err = syscall.ECONNREFUSED // which the client words so
		}
		return fmt.Errorf("%w to %s: %w; `nats-server -js` starts a server", errUnreachable, server, err)
	}
	return fmt.Errorf("cannot connect to %s: %w", server, err)
}

// isTLSAlert reports whether the server objected during the handshake, or hung up right after it.
func isTLSAlert(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "remote error" || errors.Is(err, nats.ErrTLS)
}

// isNetworkError tells a server that is away from one that objects.
func isNetworkError(err error) bool {
	_, ok := errors.AsType[*net.OpError](err)
	return ok || errors.Is(err, nats.ErrNoServers) || errors.Is(err, io.EOF)
}

// explain adds the remedy to the error of a request.
func (c *connection) explain(err error) error {
	if denied := c.nats.LastError(); err != nil && errors.Is(denied, nats.ErrPermissionViolation) {
		return fmt.Errorf("%w; the user needs the subjects symfuzz.>, $JS.>, $KV.> and _INBOX.>", denied)
	}
	if _, refused := errors.AsType[refusal](err); err != nil && !refused && c.nats.IsClosed() {
		return errClosed
	}
	if hasCode(err, codeStreamStoreFailed) {
		return fmt.Errorf("a stream at %s takes no more (%w); raise its max_bytes", c.address.server(), err)
	}
	if hasCode(err, codeAccountResourcesExceeded, codeInsufficientResources, codeStorageResourcesExceeded) {
		return fmt.Errorf("the storage of %s is full; raise its max_file_store, or delete an old campaign's streams", c.address.server())
	}
	if errors.Is(err, nats.ErrNoResponders) || errors.Is(err, jetstream.ErrJetStreamNotEnabled) || errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount) {
		return fmt.Errorf("JetStream does not answer at %s; start the server with `nats-server -js`", c.address.server())
	}
	return err
}

// running reports whether a worker is connected. Asking it needs no agreement between clocks.
func (c *connection) running(ctx context.Context, worker string) bool {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	_, err := c.nats.RequestWithContext(ctx, c.address.pingSubject(worker), nil)
	return err == nil
}

// openStream creates a stream if it is missing. One that is there keeps the settings that its operator gave it.
func (c *connection) openStream(ctx context.Context, ch channel, retention jetstream.RetentionPolicy) (jetstream.Stream, error) {
	name := c.address.stream(ch)
	stream, err := c.js.Stream(ctx, name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		err = c.createSized(ctx, func(maxBytes int64) (err error) {
			stream, err = c.js.CreateStream(ctx, jetstream.StreamConfig{
				Name: name, Subjects: []string{c.address.subject(ch, "*")}, Retention: retention, MaxBytes: maxBytes, Discard: jetstream.DiscardNew,
			})
			return err
		})
	}
	return stream, err
}

// openBucket does the same for the key-value bucket.
func (c *connection) openBucket(ctx context.Context) (err error) {
	c.bucket, err = c.js.KeyValue(ctx, c.address.bucket())
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		return c.createSized(ctx, func(maxBytes int64) (err error) {
			c.bucket, err = c.js.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: c.address.bucket(), MaxBytes: maxBytes})
			return err
		})
	}
	return err
}

// createSized gives a stream a size only if the account demands one. The server reserves
// that much, so it is a share of the account's storage that leaves room for a second campaign.
func (c *connection) createSized(ctx context.Context, create func(maxBytes int64) error) error {
	const unlimited, largest, shares = -1, 1 << 30, 8
	if err := create(unlimited); !hasCode(err, codeStreamMaxBytesRequired) {
		return err
	}
	account, err := c.js.AccountInfo(ctx)
	if err != nil {
		return err
	}
	limits, size := account.Limits, int64(largest)
	if tier, ok := account.Tiers["R1"]; ok { // for streams with one replica
		limits = tier.Limits
	}
	for _, most := range []int64{limits.MaxStore / shares, limits.StoreMaxStreamBytes} {
		if most > 0 {
			size = min(size, most)
		}
	}
	return create(size)
}
