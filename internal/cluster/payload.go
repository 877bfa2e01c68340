package cluster

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/nats-io/nats.go/jetstream"
)

// headerRoom is the part of the server's size limit that is left for a message's headers.
const headerRoom = 512

// errDamaged marks what no second attempt would read.
var errDamaged = errors.New("it is damaged")

// A payload is the body of a message or the value of a key: its content, compressed with gzip.
// If that is over the server's size limit, it goes into the bucket in parts, and the payload is their manifest.
type manifest struct {
	Parts  int    `json:"parts"`
	Digest string `json:"digest"` // of the parts, joined
}

// compressors are reused, since each has tables far larger than most inputs.
var compressors = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}

// digest names content. Half of a SHA-256 keeps subjects short, and accidents impossible.
func digest(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:sha256.Size/2])
}

func partKey(name string, number int) string { return fmt.Sprintf("part.%s.%d", name, number) }

// pack makes a payload of compressed content. Its parts, if any, replace those of the last payload of that name.
func (c *connection) pack(ctx context.Context, name string, compressed []byte) ([]byte, error) {
	room := max(int(c.nats.MaxPayload())-headerRoom, headerRoom)
	if len(compressed) <= room {
		return compressed, nil
	}
	m := manifest{Digest: digest(compressed)}
	for part := range slices.Chunk(compressed, room) {
		if _, err := c.bucket.Put(ctx, partKey(name, m.Parts), part); err != nil {
			return nil, err
		}
		m.Parts++
	}
	return json.Marshal(m)
}

// unpack returns a payload's content, which may be at most limit bytes long.
func (c *connection) unpack(ctx context.Context, name string, payload []byte, limit int) ([]byte, error) {
	var m manifest
	if json.Unmarshal(payload, &m) != nil {
		return decompress(payload, limit)
	}
	var compressed []byte
	for number := range m.Parts {
		part, err := c.bucket.Get(ctx, partKey(name, number))
		if errors.Is(err, jetstream.ErrKeyNotFound) || errors.Is(err, jetstream.ErrInvalidKey) {
			return nil, fmt.Errorf("%w: a part is missing", errDamaged)
		} else if err != nil {
			return nil, err
		}
		// Compression never doubles a size.
		if compressed = append(compressed, part.Value()...); len(compressed) > 2*limit {
			break
		}
	}
	if digest(compressed) != m.Digest {
		return nil, fmt.Errorf("%w: its parts do not belong together", errDamaged)
	}
	return decompress(compressed, limit)
}

func compress(content []byte) []byte {
	var compressed bytes.Buffer
	w := compressors.Get().(*gzip.Writer)
	defer compressors.Put(w)
	w.Reset(&compressed)
	_, _ = w.Write(content) // a Buffer takes anything
	w.Close()
	return compressed.Bytes()
}

func decompress(compressed []byte, limit int) ([]byte, error) {
	var content []byte
	r, err := gzip.NewReader(bytes.NewReader(compressed))
	if err == nil {
		content, err = io.ReadAll(io.LimitReader(r, int64(limit)+1))
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errDamaged, err)
	}
	if len(content) > limit {
		return nil, fmt.Errorf("%w: it is longer than %d bytes", errDamaged, limit)
	}
	return content, nil
}
